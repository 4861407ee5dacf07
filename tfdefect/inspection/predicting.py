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
from tfdefect.inspection.writers import table
from tfdefect.inspection.writers.labelme import LabelMe
from tfdefect.inspection.writers.pictures import Masks, Overlays

Paths = str | Path | Iterable[str | Path]
WRITERS = {"masks": Masks, "overlays": Overlays, "labelme": LabelMe}


def list_images(images: Paths) -> list[Path]:
    named = [images] if isinstance(images, str | Path) else list(images)
    if not (paths := find_images(named)):
        raise TfdefectError(f"There are no images in {', '.join(map(str, named))}.")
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
    labelme: Path | str | None = None,
) -> list[Result]:
    """Inspect image files and folders, as `tfdefect predict` does. Each result's `as_json()` is its JSON line."""
    files: dict[str, Any] = {"csv": csv, "masks": masks, "overlays": overlays, "labelme": labelme}
    return list(predict_each(model, images, rules=rules, min_score=min_score, threads=threads, **files))


def predict_each(
    model: Model, images: Paths, *, csv: Path | str | None = None, progress: bool = True, **options: Any
) -> Iterator[Result]:
    """With the keywords of `predict`, yield each result once its row and its files are written."""
    paths = list_images(images)
    folders = {writer: Path(folder) for name, writer in WRITERS.items() if (folder := options.pop(name, None))}
    with table.csv_writer(Path(csv), table.COLUMNS) if csv is not None else nullcontext() as add_row:
        results = _results(model, paths, folders, **options)
        for result in track(results, "Inspecting", len(paths)) if progress else results:
            if add_row:
                add_row(table.row(result))
            yield result


def _results(
    model: Model, paths: list[Path], folders: dict[Any, Path], min_score: float | None = None, **loading: Any
) -> Iterator[Result]:
    try:
        inspector = load(model, **loading)
    except ServerDownError as error:
        return iter([Result(str(path), "error", (str(error),), "") for path in paths])
    if not folders:
        return inspector.inspect_all(paths, min_score)

    def is_output(path: Path) -> bool:
        """Where the files go among the images, those of an earlier run are not parts to inspect."""
        within = any(path.absolute().is_relative_to(folder.absolute()) for folder in folders.values())
        return within and any(writer.made(path) for writer in folders)

    paths = [path for path in paths if not is_output(path)] or paths
    writers = [writer(folder, paths, inspector.spec) for writer, folder in folders.items()]

    def write(result: Result) -> Result:
        for writer in writers:
            writer.write(result)
        return result

    workers = 1 if inspector.spec.input.tiled else inspector.threads  # one scan's pictures at a time
    return ordered_map(write, inspector.inspect_all(paths, min_score), workers)
