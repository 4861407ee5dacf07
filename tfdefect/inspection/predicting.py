"""Verdicts for files and folders, with the files that go with them."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from tfdefect.artifacts.model_files import Model
from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import find_images
from tfdefect.core.progress import track
from tfdefect.core.threads import ordered_map
from tfdefect.inspection.backends.rest import ServerDownError
from tfdefect.inspection.loading import load
from tfdefect.inspection.result import Result
from tfdefect.inspection.rules.rule_file import Rules
from tfdefect.inspection.writers.table import table_writer
from tfdefect.tasks import TASKS

Paths = str | Path | Iterable[str | Path]


def list_images(images: Paths) -> list[Path]:
    named = [images] if isinstance(images, str | Path) else list(images)
    if not (paths := find_images(named)):
        raise TfdefectError(f"There are no PNG, JPEG, BMP, TIFF or WebP images in {', '.join(map(str, named))}.")
    return paths


def predict(
    model: Model,
    images: Paths,
    rules: Rules | Path | str | None = None,
    min_score: float | None = None,
    csv: Path | str | None = None,
    masks: Path | str | None = None,
    overlays: Path | str | None = None,
    threads: int | None = None,
) -> list[Result]:
    """Inspect image files and folders, as `tfdefect predict` does. Each result's `as_json()` is its JSON line."""
    each = predict_each(
        model, images, rules=rules, min_score=min_score, csv=csv, masks=masks, overlays=overlays, threads=threads
    )
    return list(each)


def predict_each(
    model: Model, images: Paths, *, csv: Path | str | None = None, progress: bool = True, **options: Any
) -> Iterator[Result]:
    """With the keywords of `predict`, yield each result once its pictures are written. The CSV appears at the end."""
    paths = list_images(images)
    with table_writer(Path(csv)) if csv is not None else nullcontext() as add_row:
        results = _results(model, paths, **options)
        for result in track(results, "Inspecting", len(paths)) if progress else results:
            if add_row:
                add_row(result)
            yield result


def _results(
    model: Model,
    paths: list[Path],
    *,
    rules: Rules | Path | str | None = None,
    threads: int | None = None,
    min_score: float | None = None,
    masks: Path | str | None = None,
    overlays: Path | str | None = None,
) -> Iterator[Result]:
    try:
        inspector = load(model, rules, threads)
    except ServerDownError as error:
        return iter([Result(str(path), "error", (str(error),), "") for path in paths])
    folders = {kind: Path(folder) for kind, folder in (("mask", masks), ("overlay", overlays)) if folder is not None}
    if not folders:
        return inspector.inspect_all(paths, min_score)

    from tfdefect.inspection.writers.pictures import Pictures, source_mark

    spec = inspector.spec
    if "mask" in folders and "mask" not in TASKS[spec.task].shapes:
        raise TfdefectError(f"A {spec.network} model gives no masks. Ask for overlays instead.")
    # Where the pictures go among the images, those of an earlier run are not parts to inspect.
    outputs = [folder.absolute() for folder in folders.values()]
    paths = [p for p in paths if not (any(map(p.absolute().is_relative_to, outputs)) and source_mark(p))] or paths
    writers = [Pictures(kind, folder, paths, spec.classes) for kind, folder in folders.items()]

    def write(result: Result) -> Result:
        for writer in writers:
            writer.write(result)
        return result

    workers = 1 if spec.input.tiled else inspector.threads  # one scan's pictures at a time
    return ordered_map(write, inspector.inspect_all(paths, min_score), workers)
