"""Choosing what a recipe leaves open, by general rules about the training images and their defects."""

import math

import numpy as np

from tfdefect.artifacts.description import Input, Seen, Spec, Thresholds
from tfdefect.core.defects import UNKNOWN
from tfdefect.core.errors import TfdefectError
from tfdefect.core.heights import height_range
from tfdefect.core.images import read_image
from tfdefect.core.threads import cores, ordered_map
from tfdefect.datasets.sample import Dataset, Sample, Split
from tfdefect.evaluation.calibration.fitting import USUAL_OVERKILL
from tfdefect.inspection import frames
from tfdefect.inspection.frame_ranges import fit_camera, widened
from tfdefect.models.registry import NETWORKS
from tfdefect.models.settings import Recipe
from tfdefect.tasks import TASKS
from tfdefect.training.planning.frame import shrink_limit

MOST_CLASSES, FEWEST_GOOD = 254, 10
SURVEYED_IMAGES = 1000


def choose_model(dataset: Dataset) -> str:
    """For masks of one class, the tiled `cascade`, unless the defects are large enough to need a wider view.

    Beside clean images, instances are learnt as masks: a segmenter needs far fewer steps to stop marking good parts.
    """
    if not dataset.classes:
        return "anomaly"
    if dataset.kind == "instances" and not all(sample.defects for sample in dataset.split("train")):
        return "cs-model"
    if dataset.kind == "masks":
        defects = [defect for sample in dataset.split("train") for defect in sample.defects]
        limits = [shrink_limit(defect, TASKS["segment"]) for defect in defects]
        small = not limits or np.quantile(limits, 0.8) > 0.2
        return "cascade" if small and len(dataset.classes) == 1 else "cs-model"
    return {"classes": "rbn-resnet", "boxes": "yolov3", "instances": "mask-rcnn"}[dataset.kind]


def check_trainable(dataset: Dataset, model: str) -> None:
    task, training = TASKS[NETWORKS[model].task], dataset.split("train")
    labels = {label for sample in training for label in sample.labels}
    if dataset.kind not in task.labels:
        raise TfdefectError(
            f"{model} learns from {task.labels[0]}, and {dataset.root} has only {dataset.kind}. "
            f"Try --model {choose_model(dataset)}."
        )
    good = sum(not sample.defects and sample.split != "test" for sample in dataset.samples)
    if not task.names_classes and (good < FEWEST_GOOD or all(sample.defects for sample in training)):
        raise TfdefectError(
            f"{model} needs at least {FEWEST_GOOD} images of good parts, and {dataset.root} has {good}."
        )
    if task.names_classes and not labels:
        raise TfdefectError(f"The training images of {dataset.root} have no defect to learn from. Try --model anomaly.")
    if not task.shapes and len(labels) == 1 and all(sample.defects for sample in training):
        raise TfdefectError(
            f"Every training image of {dataset.root} has the one class {labels.pop()!r}. A classifier needs at least "
            "two classes: add clean images, in a folder named good."
        )
    if not dataset.split("val"):
        raise TfdefectError(f"{dataset.root} has too few distinct images to keep any for validation.")
    if len(dataset.classes) > MOST_CLASSES:
        raise TfdefectError(f"{dataset.root} has {len(dataset.classes)} classes; the limit is {MOST_CLASSES}.")


def learnt_from(dataset: Dataset, model: str, split: Split = "train") -> list[Sample]:
    """A model of good parts never sees the defective images."""
    return [each for each in dataset.split(split) if TASKS[NETWORKS[model].task].names_classes or not each.defects]


def plan(recipe: Recipe, dataset: Dataset, parent: Spec | None = None) -> Spec:
    """Fill in the settings that follow from the input size, and describe the model that the recipe will train."""
    samples, settings, task = learnt_from(dataset, recipe.model), recipe.input, TASKS[NETWORKS[recipe.model].task]
    known = parent.classes if parent and TASKS[parent.task].names_classes else []
    classes = [*known, *(label for label in dataset.classes if label not in known)] if task.names_classes else [UNKNOWN]
    settings.channels = settings.channels or (3 if any(sample.channels == 3 for sample in samples) else 1)
    deepest = max(sample.bits for sample in samples)
    settings.bits = max(settings.bits, 8) if settings.bits else deepest + deepest % 2
    largest = np.max([(s.height, s.width) for s in samples] + ([parent.input.largest] if parent else []), 0).tolist()
    tiled = settings.mode == "tiles"
    overlap = settings.overlap * tiled
    heights = parent.input.heights if parent else height_range(sample.heights for sample in samples)
    size = Input(
        settings.height, settings.width, settings.channels, settings.bits, tiled, overlap, tuple(largest), heights
    )
    recipe.fit_to(samples, size, classes)

    moments = []

    def survey(sample: Sample) -> np.ndarray:
        return frames.match_depth(read_image(sample.path), size)

    def measured(pixels: np.ndarray) -> np.ndarray:
        sparse = frames.match_channels(np.ascontiguousarray(pixels[::5, ::5]), size).astype(np.float32)
        moments.append((sparse.mean(), sparse.var()))
        return pixels

    surveyed = ordered_map(survey, samples[:: len(samples) // SURVEYED_IMAGES + 1], cores())
    camera = widened(fit_camera(map(measured, surveyed), size), parent.camera if parent else {})
    means, variances = np.array(moments, float).T
    spread = variances.mean() + (means.var() if settings.normalise == "dataset" else 0)
    settings.mean = settings.mean or round(float(max(means.mean(), 1)), 2)
    settings.deviation = settings.deviation or round(max(math.sqrt(spread), 1), 2)
    own = math.sqrt(variances.mean())
    natural = max(min(2 * own, 0.6 * max(settings.mean, own)), 1)  # about the contrast of an ordinary photo
    # Heads rank images better at half of that, where the encoder answers less to the surface's own texture.
    recipe.screen.deviation = recipe.screen.deviation or round(natural * (2 if recipe.screen.heads else 1), 2)
    before = parent.seen if parent else Seen()
    trained = {*before.trained, *(sample.digest for sample in samples)}
    tuned = {*before.tuned, *(sample.digest for sample in learnt_from(dataset, recipe.model, "val"))} - trained
    return Spec(
        network=recipe.model,
        task=NETWORKS[recipe.model].task,
        classes=classes,
        knows_clean=bool(task.shapes) or not all(s.defects for s in samples) or bool(parent and parent.knows_clean),
        input=size,
        thresholds=Thresholds(dict.fromkeys(classes, 0.5), max_overkill=None if task.names_classes else USUAL_OVERKILL),
        max_ms=recipe.screen.max_ms or None,
        camera=camera,
        reading=dataset.reading,
        seen=Seen(sorted(trained), sorted(tuned), before.strays),
    )
