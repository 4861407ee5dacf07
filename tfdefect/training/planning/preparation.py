"""From what the user asked for to a full recipe and checked data. Every refusal comes from here, before TensorFlow."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from tfdefect.artifacts.description import Seen
from tfdefect.artifacts.run_folder import Origin, RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import load_dataset
from tfdefect.datasets.sample import Dataset
from tfdefect.models.recipe import make_recipe, merge, stored_recipe
from tfdefect.models.settings import Recipe
from tfdefect.training.planning.choices import check_trainable, choose_model, plan
from tfdefect.training.planning.pretrained import starting_recipe

logger = logging.getLogger(__name__)
FINE_TUNING_RATE = 0.3


def read_data(data: Path, changes: Mapping[str, Any], seen: Seen | None = None) -> Dataset:
    """The data as the recipe reads it. Images that an earlier model trained on can only train again."""
    known = (
        changes if "model" in changes else {"model": "unet"} | {k: changes[k] for k in ("data", "seed") if k in changes}
    )
    recipe = make_recipe(known)
    dataset, trained = load_dataset(data, recipe.data, recipe.seed), set(seen.trained if seen else ())
    for note in dataset.notes:
        logger.info(note)
    samples = [dataclasses.replace(each, split="train") if each.digest in trained else each for each in dataset.samples]
    return dataclasses.replace(dataset, samples=samples)


def inherited(parent: RunFolder, changes: Mapping[str, Any]) -> dict[str, Any]:
    """A fine-tuning run's settings: the parent's, at a gentler rate, with its own budget and data options."""
    reading, stored = parent.spec().reading, msgspec.to_builtins(stored_recipe(parent))
    fixed = {key: stored[key] for key in ("model", "size", "network", "pretrained")}
    fixed["input"] = {"channels": stored["input"]["channels"]}
    if merge(changes, fixed) != merge(fixed, changes):
        raise TfdefectError(
            f"--from keeps the network of {parent.path}: its model, size, channels and settings cannot change."
        )
    if not parent.origin().parent:
        stored["train"]["learning_rate"] *= FINE_TUNING_RATE
    return merge(stored | {"minutes": 10.0, "epochs": 0, "data": reading}, changes)


def prepare(
    changes: Mapping[str, Any], data: Path, dataset: Dataset, parent: RunFolder | None
) -> tuple[Recipe, Origin]:
    changes = {"model": choose_model(dataset), **changes}
    recipe = make_recipe(changes)
    if not (recipe.minutes or recipe.epochs):
        raise TfdefectError("Training needs a budget: give --minutes or --epochs above 0.")
    check_trainable(dataset, recipe.model)
    recipe, notes = (recipe, []) if parent else starting_recipe(changes)
    before = parent.spec() if parent else None
    spec = plan(recipe, dataset, before)
    learnt = {label for sample in dataset.split("train") for label in sample.labels}
    if absent := [label for label in spec.classes if label not in learnt]:
        fate = "may forget them; add some of the old images" if parent else "cannot learn them"
        notes.append(f"No training image shows {', '.join(absent)}, so the model {fate}.")
    if odd := sum((sample.bits == 8) != (spec.input.bits == 8) for sample in dataset.samples):
        notes.append(f"The model is {spec.input.bits}-bit, and {odd} images are not. Such images will go to review.")
    if before:
        aim = msgspec.structs.replace(before.thresholds, fail=spec.thresholds.fail, review={})
        spec = msgspec.structs.replace(spec, thresholds=aim, rules=before.rules)
    return recipe, Origin(str(data.resolve()), str(parent.path.resolve()) if parent else "", notes, spec)


def resumed(folder: RunFolder, changes: Mapping[str, Any], data: Path) -> tuple[Recipe, Origin, Dataset]:
    """An interrupted run's own recipe and data. The command may repeat its settings, but not change them."""
    recipe, origin = stored_recipe(folder), folder.origin()
    stored = msgspec.to_builtins(recipe)
    asked = msgspec.to_builtins(make_recipe(merge(stored, changes)))
    if different := [key for key in stored if asked[key] != stored[key]]:
        raise TfdefectError(f"--resume goes on with {folder.recipe_file}; this command changes {', '.join(different)}.")
    dataset = read_data(data, stored, origin.spec.seen)
    now, before = {sample.digest for sample in dataset.split("train")}, set(origin.spec.seen.trained)
    if not (now <= before if origin.parent else now == before) or not set(dataset.classes) <= set(origin.spec.classes):
        raise TfdefectError(f"{data} no longer holds the images and classes that {folder.path} started with.")
    check_trainable(dataset, recipe.model)
    return recipe, origin, dataset
