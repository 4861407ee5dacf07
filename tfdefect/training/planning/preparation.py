"""From what the user asked for to a full recipe and checked data. Every refusal comes from here, before TensorFlow."""

import logging
from collections.abc import Mapping
from typing import Any

import msgspec

from tfdefect.artifacts.run_folder import Origin, RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import Data, data_paths, load_dataset
from tfdefect.datasets.sample import Dataset
from tfdefect.models.recipe import make_recipe, merge, stored_recipe
from tfdefect.models.registry import NETWORKS
from tfdefect.models.settings import NO_WEIGHTS, Recipe
from tfdefect.tasks import TASKS
from tfdefect.training.planning.choices import check_trainable, choose_model, learnt_from, plan
from tfdefect.training.planning.detail import affordable_runs, choose_detail, fitting_crop
from tfdefect.training.planning.inheritance import declined_downloads, keeping_memory, with_parent_images
from tfdefect.training.planning.pretrained import starting_recipe
from tfdefect.training.planning.screening import choose_screen

logger = logging.getLogger(__name__)


def read_data(data: Data, changes: Mapping[str, Any], parent: RunFolder | None = None) -> Dataset:
    """The data as the recipe reads it, with the parent's images."""
    stated = {key: changes[key] for key in ("model", "data", "seed") if key in changes}
    recipe = make_recipe(changes if "model" in changes else {"model": "unet"} | stated)
    dataset = load_dataset(data, recipe.data, recipe.seed)
    for note in filter(None, [*dataset.notes, dataset.split_note]):
        logger.info(note)
    return with_parent_images(dataset, parent) if parent else dataset


def prepare(
    changes: Mapping[str, Any], data: Data, dataset: Dataset, parent: RunFolder | None
) -> tuple[Recipe, Origin]:
    before, changes = parent.spec() if parent else None, {"model": choose_model(dataset), **changes}
    keeps_network = before is not None and TASKS[before.task].names_classes
    keeps_memory = False
    if parent and before and (before.guard is not None or not keeps_network):
        present = len(set(before.seen.trained) & {sample.digest for sample in dataset.samples})
        keeps_memory = present < len(before.seen.trained) / 2 and bool(dataset.classes or keeps_network)
        changes = keeping_memory(parent, changes) if keeps_memory else changes
        if before.input.tiled and TASKS[NETWORKS[make_recipe(changes).model].task].shapes:
            changes = merge({"input": {"mode": "tiles"}}, changes)  # or the guard would lose small defects
    recipe = make_recipe(changes)
    if not (recipe.minutes or recipe.epochs):
        raise TfdefectError("Training needs a budget: give --minutes or --epochs above 0.")
    check_trainable(dataset, recipe.model)
    recipe, notes = (recipe, []) if keeps_network else starting_recipe(changes)
    task, samples = TASKS[NETWORKS[recipe.model].task], learnt_from(dataset, recipe.model)
    declined = declined_downloads(parent) if parent and keeps_network else changes.get("pretrained") in NO_WEIGHTS
    choose_detail(recipe, samples, task)
    notes += choose_screen(recipe, samples, task, downloads=not declined)
    recipe.use_runs(affordable_runs(recipe, samples, task))
    spec = plan(recipe, dataset, before)
    if task.ranked and "crop" not in changes.get("train", {}):
        recipe.train.crop = min(recipe.train.crop, fitting_crop(samples, spec.input))
    learnt = {label for sample in samples for label in sample.labels}
    if task.names_classes and (absent := [label for label in spec.classes if label not in learnt]):
        fate = "may forget them; add some of the old images" if parent else "cannot learn them"
        notes.append(f"No training image shows {', '.join(absent)}, so the model {fate}.")
    if keeps_memory:
        notes.append("Most of the parent's images cannot be found, so its guard is kept as it is. Add them to DATA.")
    if odd := sum((sample.bits == 8) != (spec.input.bits == 8) for sample in dataset.samples):
        notes.append(f"The model is {spec.input.bits}-bit, and {odd} images are not. Such images will go to review.")
    if before and keeps_network == task.names_classes:
        aim = msgspec.structs.replace(before.thresholds, fail=spec.thresholds.fail, review={})
        spec = msgspec.structs.replace(spec, thresholds=aim, rules=before.rules)
    paths, source = [str(path.resolve()) for path in data_paths(data)], str(parent.path.resolve()) if parent else ""
    return recipe, Origin(paths, source, notes, spec, keeps_network, keeps_memory)


def resumed(folder: RunFolder, changes: Mapping[str, Any], data: Data) -> tuple[Recipe, Origin, Dataset]:
    """An interrupted run's own recipe and data. The command may repeat its settings, but not change them."""
    recipe, origin = stored_recipe(folder), folder.origin()
    stored = msgspec.to_builtins(recipe)
    asked = msgspec.to_builtins(make_recipe(merge(stored, changes)))
    if different := [key for key in stored if asked[key] != stored[key]]:
        raise TfdefectError(f"--resume goes on with {folder.recipe_file}; this command changes {', '.join(different)}.")
    dataset = read_data(data, stored, RunFolder(origin.parent) if origin.parent else None)
    samples = learnt_from(dataset, recipe.model)
    now, before = {sample.digest for sample in samples}, set(origin.spec.seen.trained)
    labels = {label for sample in samples for label in sample.labels}
    if not (now <= before if origin.parent else now == before) or not labels <= set(origin.spec.classes):
        raise TfdefectError(f"{dataset.root} no longer holds the images and classes that {folder.path} started with.")
    check_trainable(dataset, recipe.model)
    return recipe, origin, dataset
