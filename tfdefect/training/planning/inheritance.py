"""What `--from` takes over from a run: its settings, and its images where they still exist."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

import msgspec

from tfdefect.artifacts.migrations import ALWAYS_PRETRAINED
from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import Dataset, Sample, data_paths, load_dataset
from tfdefect.datasets.memory import for_other_data
from tfdefect.datasets.options import DEFAULT_OPTIONS
from tfdefect.models.recipe import merge, stored_recipe
from tfdefect.models.settings import ScreenSettings
from tfdefect.tasks import TASKS
from tfdefect.training.planning.frame import whole_side
from tfdefect.training.planning.screening import HEADS_SIDE

logger = logging.getLogger(__name__)
FINE_TUNING_RATE = 0.3


def inherited(parent: RunFolder, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The parent's settings, at a gentler rate, with its own budget and data options.

    A model of good parts has no network to go on with, so the new labels choose one.
    """
    spec, stored = parent.spec(), msgspec.to_builtins(stored_recipe(parent))
    data = msgspec.to_builtins(for_other_data(spec.reading, DEFAULT_OPTIONS)) | {"keep_splits": False}
    if not TASKS[spec.task].names_classes:
        own: dict[str, Any] = {"pretrained": "none"} if stored["screen"]["encoder"] == "filters" else {}
        side = whole_side((spec.input.height * spec.input.width) ** 0.5)  # or the guard would see less than before
        own |= {"input": {"side": side}} if side > HEADS_SIDE else {}
        return merge(
            own | {"data": data, "screen": {key: stored["screen"][key] for key in ("max_ms", "depth")}}, changes
        )
    fixed = {key: stored[key] for key in ("model", "size", "network", "pretrained")}
    fixed["input"] = {"channels": stored["input"]["channels"]}
    if merge(changes, fixed) != merge(fixed, changes):
        raise TfdefectError(
            f"--from keeps the network of {parent.path}: its model, size, channels and settings cannot change."
        )
    if not parent.origin().parent:
        stored["train"]["learning_rate"] *= FINE_TUNING_RATE
    retimed = "max_ms" in changes.get("screen", {})
    if retimed and "views" in stored["boxes"]:
        stored["boxes"]["views"] = 0
    fresh = ScreenSettings()
    if spec.format_version == 1 or retimed:
        stored["screen"] = msgspec.to_builtins(fresh)
    elif stored["screen"]["encoder"] != "filters":  # the new images may allow heads that the old ones did not
        stored["screen"]["heads"] = stored["screen"]["heads"] or fresh.heads
    return merge(stored | {"minutes": 10.0, "epochs": 0, "data": data}, changes)


def declined_downloads(parent: RunFolder) -> bool:
    """Most networks start from scratch by default, so their `pretrained` alone does not tell."""
    recipe = stored_recipe(parent)
    if recipe.screen.encoder != "off":
        return recipe.screen.encoder == "filters"
    return not recipe.is_pretrained and (recipe.model, recipe.size) in ALWAYS_PRETRAINED


def keeping_memory(parent: RunFolder, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Without the parent's images its memory cannot be fitted again, and new heads would forget its classes."""
    stored = msgspec.to_builtins(stored_recipe(parent))
    frame = {key: stored["input"][key] for key in ("mode", "height", "width", "overlap", "channels", "bits", "mean")}
    return merge(changes, {"input": frame, "screen": stored["screen"] | {"heads": 0}})


def earlier_samples(run: RunFolder) -> list[Sample]:
    """What can still be read of the images of a run and of its ancestors, the run's own first."""
    samples, visited = [], set()
    while run.finished and run.path not in visited:
        visited.add(run.path)
        recipe, origin = stored_recipe(run), run.origin()
        try:
            samples += load_dataset(
                [p for p in data_paths(origin.data) if p.exists()], recipe.data, recipe.seed
            ).samples
        except TfdefectError as error:
            logger.debug("The images of %s cannot be read: %s", run.path, error)
        run = RunFolder(origin.parent or run.path)
    return samples


def with_parent_images(dataset: Dataset, parent: RunFolder) -> Dataset:
    """Each image keeps the role that it had for the parent. An image that is in both has its new labels."""
    spec = parent.spec()
    unwanted = {sample.digest for sample in dataset.samples} | set(spec.seen.strays)
    roles: dict[str, Any] = dict.fromkeys(spec.seen.tuned, "val") | dict.fromkeys(spec.seen.trained, "train")
    old = {each.digest: each for each in reversed(earlier_samples(parent)) if each.digest not in unwanted}
    samples = [dataclasses.replace(each, split=roles.get(each.digest, each.split)) for each in dataset.samples]
    for digest, each in old.items():
        known = set(each.labels) <= set(spec.classes)
        samples.append(dataclasses.replace(each, split=roles.get(digest, "test") if known else "test"))
    if old:
        logger.info("%d images of %s are used again.", len(old), parent.path)
    return dataclasses.replace(dataset, samples=samples)
