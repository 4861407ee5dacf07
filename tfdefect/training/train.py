"""The `train` job from start to end."""

import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from tfdefect.artifacts.run_folder import SAVED_MODELS, Origin, RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.core.runtime import load_tensorflow, require_tensorflow
from tfdefect.datasets.options import DEFAULT_OPTIONS, DataOptions
from tfdefect.datasets.sample import Dataset
from tfdefect.evaluation import Evaluation
from tfdefect.models.recipe import merge, nest, read_recipe
from tfdefect.models.settings import Recipe
from tfdefect.training import hardware
from tfdefect.training.planning import preparation
from tfdefect.training.planning.choices import choose_model

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    run: Path
    evaluation: Evaluation | None
    """On the test split, else on the validation split. None if this process did not finish the run."""


def train(
    data: Path | str,
    *,
    model: str | None = None,
    size: str | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    out: Path | str | None = None,
    pretrained: Path | str | None = None,
    recipe: Path | str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    resume: bool = False,
    parent: Path | str | None = None,
    options: DataOptions = DEFAULT_OPTIONS,
    started: float | None = None,
) -> Trained:
    """Train on a folder or CSV of labelled images, as `tfdefect train` does.

    `settings` are recipe keys such as {"train.batch": 8}, and `parent` is a run to fine-tune. `minutes` count from
    `started`, a `time.monotonic()` value, or else from this call.
    """
    started, data = started or time.monotonic(), Path(data)
    require_tensorflow("Training")
    if minutes is not None and epochs is not None:
        raise TfdefectError("Give minutes or epochs, not both.")
    named = {"model": model, "size": size, "seed": seed, "minutes": minutes, "epochs": epochs}
    named["pretrained"] = None if pretrained is None else str(pretrained)
    reading = {
        key: value for key, value in msgspec.structs.asdict(options).items() if value != getattr(DEFAULT_OPTIONS, key)
    }
    given = {key: value for key, value in named.items() if value is not None} | {"data": reading}
    changes: dict[str, Any] = {}
    for more in read_recipe(Path(recipe)) if recipe else {}, nest(settings or {}), given:
        changes = merge(changes, {"epochs": 0} | more if "minutes" in more else more)  # or a stored count would win
    source = RunFolder(parent) if parent else None
    if source:
        changes = preparation.inherited(source, changes)

    dataset, writes = None, hardware.cluster()[1]
    seen = source.spec().seen if source else None
    if out is None:
        dataset = preparation.read_data(data, changes, seen)
        name = f"{dataset.root.resolve().name}-{changes.get('model') or choose_model(dataset)}"
        out = SAVED_MODELS / (f"{source.path.resolve().name}-tuned" if source else name)
    folder = RunFolder(out)
    if resume and folder.finished:
        logger.info("%s is already finished.", folder.path)
        return Trained(folder.path, None)
    with ExitStack() as stack:
        if resuming := resume and folder.started:
            if writes:
                stack.enter_context(folder.locked())
            full, origin, dataset = preparation.resumed(folder, {} if source else changes, data)
        else:
            if writes:
                folder.check_unused()
            dataset = dataset or preparation.read_data(data, changes, seen)
            full, origin = preparation.prepare(changes, data, dataset, source)
            if writes:
                stack.enter_context(folder.locked())
                folder.check_unused()
                folder.start(full, origin)
        try:
            _announce(full, origin, dataset)
            load_tensorflow(training=True)
            from tfdefect.training.fitting import fit_run

            return Trained(folder.path, fit_run(folder, full, origin, dataset, started, writes))
        except BaseException:
            if writes and not resuming and not folder.checkpoint_file.exists() and not folder.finished:
                folder.abandon()
            raise


def _announce(recipe: Recipe, origin: Origin, dataset: Dataset) -> None:
    size = origin.spec.input
    counts = [len(dataset.split(name)) for name in ("train", "val", "test")]
    logger.info("Data: %s labels; %d training, %d validation and %d test images.", dataset.format, *counts)
    logger.info("Classes: %s.", ", ".join(origin.spec.classes))
    logger.info(
        "Model: %s (%s), from %s, on %s of %d×%d, %s, for %s.",
        recipe.model,
        recipe.size,
        origin.parent or (recipe.pretrained if recipe.is_pretrained else "scratch"),
        "native-resolution tiles" if size.tiled else "whole images at a size",
        size.width,
        size.height,
        f"{size.bits}-bit {'grey' if size.channels == 1 else 'colour'}",
        f"{recipe.epochs} epochs" if recipe.epochs else f"{recipe.minutes:g} minutes",
    )
    for choice in recipe.network.choices():
        logger.info(choice)
    for note in origin.notes:
        logger.warning(note)
