"""The `train` job from start to end."""

import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from tfdefect.artifacts.run_folder import SAVED_MODELS, RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.core.runtime import load_tensorflow, require_tensorflow
from tfdefect.datasets import Data
from tfdefect.datasets.options import DEFAULT_OPTIONS, DataOptions
from tfdefect.models.recipe import merge, nest, read_recipe
from tfdefect.training import hardware
from tfdefect.training.planning import preparation
from tfdefect.training.planning.announcing import announce
from tfdefect.training.planning.choices import choose_model
from tfdefect.training.planning.inheritance import inherited
from tfdefect.training.trained import Trained

logger = logging.getLogger(__name__)


def train(
    data: Data,
    *,
    model: str | None = None,
    size: str | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    max_ms: float | None = None,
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
    """Train on one or several folders or CSVs of images, as `tfdefect train` does.

    `settings` are recipe keys such as {"train.batch": 8}, and `parent` is a run to fine-tune. `minutes` count from
    `started`, a `time.monotonic()` value, or else from this call.
    """
    started = started or time.monotonic()
    require_tensorflow("Training")
    if minutes is not None and epochs is not None:
        raise TfdefectError("Give minutes or epochs, not both.")
    named = {"model": model, "size": size, "seed": seed, "minutes": minutes, "epochs": epochs}
    named["pretrained"] = None if pretrained is None else str(pretrained)
    reading = {
        key: value for key, value in msgspec.structs.asdict(options).items() if value != getattr(DEFAULT_OPTIONS, key)
    }
    given = {key: value for key, value in named.items() if value is not None} | {"data": reading}
    given |= {} if max_ms is None else {"screen": {"max_ms": max_ms}}
    changes: dict[str, Any] = {}
    for more in read_recipe(Path(recipe)) if recipe else {}, nest(settings or {}), given:
        changes = merge(changes, {"epochs": 0} | more if "minutes" in more else more)  # or a stored count would win
    source = RunFolder(parent) if parent else None
    if source:
        changes = inherited(source, changes)

    dataset, writes = None, hardware.cluster()[1]
    if out is None:
        dataset = preparation.read_data(data, changes, source)
        name = f"{dataset.root.resolve().name}-{changes.get('model') or choose_model(dataset)}"
        out = SAVED_MODELS / (f"{source.path.resolve().name}-tuned" if source else name)
    folder = RunFolder(out)
    if resume and folder.finished:
        logger.info("%s is already finished.", folder.path)
        return Trained(folder.path)
    with ExitStack() as stack:
        if resuming := resume and folder.started:
            if writes:
                stack.enter_context(folder.locked())
            full, origin, dataset = preparation.resumed(folder, {} if source else changes, data)
        else:
            if writes:
                folder.check_unused()
            dataset = dataset or preparation.read_data(data, changes, source)
            full, origin = preparation.prepare(changes, data, dataset, source)
            if writes:
                stack.enter_context(folder.locked())
                folder.check_unused()
                folder.start(full, origin)
        try:
            announce(full, origin, dataset)
            load_tensorflow(training=True)
            from tfdefect.training.fitting import fit_run

            return fit_run(folder, full, origin, dataset, started, writes)
        except BaseException:
            if writes and not resuming and not folder.checkpoint_file.exists() and not folder.finished:
                folder.abandon()
            raise
