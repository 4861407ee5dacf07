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
from tfdefect.inspection.frame_check import fit_camera
from tfdefect.models.detection.anchors import cluster_anchors
from tfdefect.models.recipe import InputSettings, Recipe
from tfdefect.models.registry import NETWORKS

LABELS_NEEDED = {
    "classify": ("classes", "boxes", "masks", "instances"),
    "detect": ("boxes", "masks", "instances"),
    "segment": ("masks", "instances"),
    "instances": ("masks", "instances"),
}
LEAST_DEFECT_SIDE = {"classify": 4.0, "segment": 4.0, "detect": 6.0, "instances": 5.0}
LEAST_DEFECT_THICKNESS = 1.0
"""In input pixels: what four defects in five must keep when an image shrinks. A box needs more, to be placed well."""
LARGEST_WHOLE_SIDE = 512
MOST_CLASSES = 254
SURVEYED_IMAGES = 1000


def choose_model(dataset: Dataset) -> str:
    """For masks of one class, the tiled `cascade`, unless the defects are large enough to need a wider view."""
    if dataset.kind == "masks":
        limits = [_shrink_limit(defect, "segment") for sample in dataset.split("train") for defect in sample.defects]
        small = not limits or np.quantile(limits, 0.8) > 0.2
        return "cascade" if small and len(dataset.classes) == 1 else "cs-model"
    return {"classes": "rbn-resnet", "boxes": "yolov3", "instances": "mask-rcnn"}[dataset.kind]


def check_trainable(dataset: Dataset, model: str) -> None:
    task, training = NETWORKS[model].task, dataset.split("train")
    labels = {label for sample in training for label in sample.labels}
    if dataset.kind not in LABELS_NEEDED[task]:
        raise TfdefectError(
            f"{model} learns from {LABELS_NEEDED[task][0]}, and {dataset.root} has only {dataset.kind}. "
            f"Try --model {choose_model(dataset)}."
        )
    if not labels:
        raise TfdefectError(f"The training images of {dataset.root} have no defect, so there is nothing to learn from.")
    if task == "classify" and len(labels) == 1 and all(sample.defects for sample in training):
        raise TfdefectError(
            f"Every training image of {dataset.root} has the one class {labels.pop()!r}. A classifier needs at least "
            "two classes: add clean images, in a folder named good."
        )
    if not dataset.split("val"):
        raise TfdefectError(f"{dataset.root} has too few distinct images to keep any for validation.")
    if len(dataset.classes) > MOST_CLASSES:
        raise TfdefectError(f"{dataset.root} has {len(dataset.classes)} classes; the limit is {MOST_CLASSES}.")


def _shrink_limit(defect: Defect, task: str) -> float:
    """The smallest scale at which a defect stays visible."""
    x0, y0, x1, y1 = defect.box or (0, 0, 0, 0)
    area = max(defect.mask.area if defect.mask else (x1 - x0) * (y1 - y0), 1)
    return max(LEAST_DEFECT_SIDE[task] / math.sqrt(area), LEAST_DEFECT_THICKNESS * max(x1 - x0, y1 - y0) / area)


def _side(length: float) -> int:
    return min(max(round(length / 32), 1) * 32, 4096)


def choose_frame(settings: InputSettings, samples: Sequence[Sample], task: str) -> None:
    """Shrink whole images to about `side`² pixels, or less far if the defects need it; failing that, cut tiles."""
    height, width = np.median([(sample.height, sample.width) for sample in samples], 0)
    side = math.sqrt(height * width)
    limits = [_shrink_limit(defect, task) for sample in samples for defect in sample.defects if defect.box]
    # Without boxes the defects' size is unknown, and a large photo probably has small ones.
    needed = float(np.quantile(limits, 0.8)) * side if limits else min(side / 2.5, 320)
    wanted = min(max(settings.side, needed), side)
    if task == "classify":
        if settings.mode == "tiles":
            raise TfdefectError("A classifier trains on whole images. To classify tiles, use --model seg-classifier.")
        settings.mode, wanted = "whole", min(wanted, LARGEST_WHOLE_SIDE)
    elif settings.mode == "auto":
        settings.mode = "whole" if wanted <= max(LARGEST_WHOLE_SIDE, settings.side) else "tiles"
    if settings.mode == "whole":
        shape = _side(height * wanted / side), _side(width * wanted / side)
    else:
        shape = _side(min(settings.side, height + 15)), _side(min(settings.side, width + 15))
    if not (settings.height or settings.width):  # small tiles must not be mostly overlap
        settings.overlap = settings.overlap * min(max(shape), settings.side) // max(settings.side, 1)
    settings.height, settings.width = settings.height or shape[0], settings.width or shape[1]
    settings.overlap = min(settings.overlap, min(settings.height, settings.width) // 2)


def _choose_boxes(recipe: Recipe, samples: Sequence[Sample], size: Input) -> None:
    def box_sizes(sample: Sample) -> np.ndarray:
        boxes = np.array([defect.box for defect in sample.defects]).reshape(-1, 4)
        scale = 1 if size.tiled else np.array([size.width / sample.width, size.height / sample.height])
        return np.minimum((boxes[:, 2:] - boxes[:, :2]) * scale, (size.width, size.height))

    sizes = np.concatenate([box_sizes(sample) for sample in samples]).clip(min=0.25)
    sides, network, boxes = np.sqrt(sizes.prod(1)), recipe.network, recipe.boxes
    if "strides" in network:
        finest = int(np.clip(2 ** np.floor(np.log2(np.quantile(sides, 0.1) / 3)), 4, 16))
        network["strides"] = sorted(int(stride) for stride in network["strides"]) or [finest, 2 * finest]
        if not set(network["strides"]) <= {4, 8, 16, 32}:
            raise TfdefectError(f"network.strides may hold 4, 8, 16 and 32, not {network['strides']}.")
        count = 3 * len(network["strides"])
    else:  # one set of anchors, in strides, serves every level; a box belongs where it spans 3 to 6 cells
        sizes, count = sizes / np.clip(2 ** np.floor(np.log2(sides / 3)), 4, 64)[:, None], network["anchors"]
    boxes["anchors"] = boxes["anchors"] or cluster_anchors(sizes, count, recipe.seed)
    if [np.size(anchor) for anchor in boxes["anchors"]] != [2] * count:
        raise TfdefectError(f"boxes.anchors must be {count} pairs of width and height.")
    boxes["detections"] = boxes["detections"] or int(
        np.clip(2 * max(len(sample.defects) for sample in samples), 12, 100)
    )


def _pixel_shares(samples: Sequence[Sample], classes: list[str]) -> list[float]:
    areas = np.zeros(1 + len(classes))
    for sample in samples:
        for defect in sample.defects:
            areas[1 + classes.index(defect.label)] += defect.mask.area if defect.mask else 0
    areas[0] = max(sum(sample.height * sample.width for sample in samples) - areas.sum(), 1)
    return (areas / areas.sum()).tolist()


def plan(recipe: Recipe, dataset: Dataset, parent: Spec | None = None) -> Spec:
    """Fill in the recipe's open settings, and describe the model that it will train."""
    samples, settings, task = dataset.split("train"), recipe.input, NETWORKS[recipe.model].task
    known = parent.classes if parent else []
    classes = [*known, *(label for label in dataset.classes if label not in known)]
    choose_frame(settings, samples, task)
    settings.channels = settings.channels or (3 if any(sample.channels == 3 for sample in samples) else 1)
    deepest = max(sample.bits for sample in samples)
    settings.bits = max(settings.bits, 8) if settings.bits else deepest + deepest % 2
    largest = np.max([(s.height, s.width) for s in samples] + ([parent.input.largest] if parent else []), 0).tolist()
    tiled = settings.mode == "tiles"
    size = Input(
        settings.height,
        settings.width,
        settings.channels,
        settings.bits,
        tiled,
        settings.overlap * tiled,
        tuple(largest),
    )
    if recipe.boxes:
        _choose_boxes(recipe, samples, size)
    if "shares" in recipe.loss and len(recipe.loss["shares"]) != 1 + len(classes):
        recipe.loss["shares"] = _pixel_shares(samples, classes)

    moments = []

    def survey(sample: Sample) -> np.ndarray:
        return frames.conform(read_image(sample.path), size)

    def measured(pixels: np.ndarray) -> np.ndarray:
        sparse = pixels[::5, ::5].astype(np.float32)
        moments.append((sparse.mean(), sparse.var()))
        return pixels

    camera = fit_camera(map(measured, ordered_map(survey, samples[:: len(samples) // SURVEYED_IMAGES + 1], cores())))
    for name, (low, high) in (parent.camera if parent else {}).items():
        camera[name] = min(low, camera[name][0]), max(high, camera[name][1])
    means, variances = np.array(moments, float).T
    spread = variances.mean() + (means.var() if settings.normalise == "dataset" else 0)
    settings.mean = settings.mean or round(float(max(means.mean(), 1)), 2)
    settings.deviation = settings.deviation or round(max(math.sqrt(spread), 1), 2)
    before = parent.seen if parent else Seen()
    trained = {*before.trained, *(sample.digest for sample in samples)}
    tuned = {*before.tuned, *(sample.digest for sample in dataset.split("val"))} - trained
    return Spec(
        network=recipe.model,
        task=task,
        classes=classes,
        knows_clean=task != "classify" or not all(s.defects for s in samples) or bool(parent and parent.knows_clean),
        input=size,
        thresholds=Thresholds(dict.fromkeys(classes, 0.5)),
        camera=camera,
        reading=msgspec.to_builtins(class_options(recipe.data)),
        seen=Seen(sorted(trained), sorted(tuned)),
    )
