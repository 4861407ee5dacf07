"""Choosing what a recipe leaves open, by general rules about the training images and their defects."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from tfdefect.artifacts.description import Input, Seen, Spec, Thresholds
from tfdefect.core.defects import Defect
from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import read_image
from tfdefect.core.threads import cores, ordered_map
from tfdefect.datasets.options import class_options
from tfdefect.datasets.sample import Dataset, Sample
from tfdefect.inspection import frames
from tfdefect.inspection.frame_ranges import fit_camera, widened
from tfdefect.models.registry import NETWORKS
from tfdefect.models.settings import InputSettings, Recipe
from tfdefect.tasks import TASKS, Task

LEAST_DEFECT_THICKNESS = 1.0
"""In input pixels: what four defects in five must keep when an image shrinks. A box needs more, to be placed well."""
LARGEST_WHOLE_SIDE = 512
MOST_CLASSES = 254
SURVEYED_IMAGES = 1000


def choose_model(dataset: Dataset) -> str:
    """For masks of one class, the tiled `cascade`, unless the defects are large enough to need a wider view."""
    if dataset.kind == "masks":
        defects = [defect for sample in dataset.split("train") for defect in sample.defects]
        limits = [_shrink_limit(defect, TASKS["segment"]) for defect in defects]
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
    if not labels:
        raise TfdefectError(f"The training images of {dataset.root} have no defect, so there is nothing to learn from.")
    if not task.shapes and len(labels) == 1 and all(sample.defects for sample in training):
        raise TfdefectError(
            f"Every training image of {dataset.root} has the one class {labels.pop()!r}. A classifier needs at least "
            "two classes: add clean images, in a folder named good."
        )
    if not dataset.split("val"):
        raise TfdefectError(f"{dataset.root} has too few distinct images to keep any for validation.")
    if len(dataset.classes) > MOST_CLASSES:
        raise TfdefectError(f"{dataset.root} has {len(dataset.classes)} classes; the limit is {MOST_CLASSES}.")


def _shrink_limit(defect: Defect, task: Task) -> float:
    """The smallest scale at which a defect stays visible."""
    x0, y0, x1, y1 = defect.box or (0, 0, 0, 0)
    area = max(defect.mask.area if defect.mask else (x1 - x0) * (y1 - y0), 1)
    return max(task.least_side / math.sqrt(area), LEAST_DEFECT_THICKNESS * max(x1 - x0, y1 - y0) / area)


def _side(length: float) -> int:
    return min(max(round(length / 32), 1) * 32, 4096)


def choose_frame(settings: InputSettings, samples: Sequence[Sample], task: Task) -> None:
    """Shrink whole images to about `side`² pixels, or less far if the defects need it; failing that, cut tiles."""
    height, width = np.median([(sample.height, sample.width) for sample in samples], 0)
    side = math.sqrt(height * width)
    limits = [_shrink_limit(defect, task) for sample in samples for defect in sample.defects if defect.box]
    # Without boxes the defects' size is unknown, and a large photo probably has small ones.
    needed = float(np.quantile(limits, 0.8)) * side if limits else min(side / 2.5, 320)
    wanted = min(max(settings.side, needed), side)
    if not task.shapes:
        if settings.mode == "tiles":
            raise TfdefectError("A classifier trains on whole images. To classify tiles, use --model seg-classifier.")
        settings.mode, wanted = "whole", min(wanted, LARGEST_WHOLE_SIDE)
    elif settings.mode == "auto" and settings.exact:  # the square squeezes the longer side most
        settings.mode = "whole" if min(needed / side, 1) * max(height, width) <= settings.side else "tiles"
    elif settings.mode == "auto":
        settings.mode = "whole" if wanted <= max(LARGEST_WHOLE_SIDE, settings.side) else "tiles"
    if settings.exact:
        shape = _side(settings.side), _side(settings.side)
    elif settings.mode == "whole":
        shape = _side(height * wanted / side), _side(width * wanted / side)
    else:
        shape = _side(min(settings.side, height + 15)), _side(min(settings.side, width + 15))
    if not (settings.height or settings.width):  # small tiles must not be mostly overlap
        settings.overlap = settings.overlap * min(max(shape), settings.side) // max(settings.side, 1)
    settings.height, settings.width = settings.height or shape[0], settings.width or shape[1]
    settings.overlap = min(settings.overlap, min(settings.height, settings.width) // 2)


def plan(recipe: Recipe, dataset: Dataset, parent: Spec | None = None) -> Spec:
    """Fill in the recipe's open settings, and describe the model that it will train."""
    samples, settings, task = dataset.split("train"), recipe.input, TASKS[NETWORKS[recipe.model].task]
    known = parent.classes if parent else []
    classes = [*known, *(label for label in dataset.classes if label not in known)]
    choose_frame(settings, samples, task)
    settings.channels = settings.channels or (3 if any(sample.channels == 3 for sample in samples) else 1)
    deepest = max(sample.bits for sample in samples)
    settings.bits = max(settings.bits, 8) if settings.bits else deepest + deepest % 2
    largest = np.max([(s.height, s.width) for s in samples] + ([parent.input.largest] if parent else []), 0).tolist()
    tiled = settings.mode == "tiles"
    overlap = settings.overlap * tiled
    size = Input(settings.height, settings.width, settings.channels, settings.bits, tiled, overlap, tuple(largest))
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
    before = parent.seen if parent else Seen()
    trained = {*before.trained, *(sample.digest for sample in samples)}
    tuned = {*before.tuned, *(sample.digest for sample in dataset.split("val"))} - trained
    return Spec(
        network=recipe.model,
        task=NETWORKS[recipe.model].task,
        classes=classes,
        knows_clean=bool(task.shapes) or not all(s.defects for s in samples) or bool(parent and parent.knows_clean),
        input=size,
        thresholds=Thresholds(dict.fromkeys(classes, 0.5)),
        camera=camera,
        reading=msgspec.to_builtins(class_options(recipe.data)),
        seen=Seen(sorted(trained), sorted(tuned)),
    )
