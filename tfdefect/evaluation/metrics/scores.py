"""Figures that do not depend on thresholds, for comparing weights and exports."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.evaluation.metrics.average_precision import Precisions, average_precision
from tfdefect.evaluation.metrics.confusion import Confusion, class_probabilities, image_confusion, pixel_confusion
from tfdefect.evaluation.metrics.rates import ratio
from tfdefect.evaluation.observation import Observation, labelled_with
from tfdefect.tasks import TASKS

NAMES = {
    "accuracy": "accuracy",
    "image_auroc": "image AUROC",
    "map50": "mAP50",
    "map50_95": "mAP50:95",
    "mask_map50": "mask mAP50",
    "mask_map50_95": "mask mAP50:95",
    "miou": "mIoU",
    "defect_iou": "defect IoU",
    "pixel_accuracy": "pixel accuracy",
    "pixel_precision": "pixel precision",
    "pixel_recall": "pixel recall",
}
HEADLINES: dict[str, tuple[str, Callable[[Sequence[Observation], Spec], float | None]]] = {
    "mask_map50": ("mask", lambda masked, _: average_precision(masked, "mask", [0.5]).map50),
    "map50": ("box", lambda boxed, _: average_precision(boxed, "box", [0.5]).map50),
    "miou": ("mask", lambda masked, spec: pixel_confusion(masked, spec).mean_iou),
    "accuracy": ("label", lambda named, spec: image_confusion(named, spec).accuracy),
    "image_auroc": ("label", lambda named, _: image_auroc(named)),
}
"""What each leading score needs of every label, and its measure."""


class Scores:
    """Every score that both the model and the labels are rich enough for, by its key in the JSON."""

    def __init__(self, observations: Sequence[Observation], spec: Spec, unreadable: int) -> None:
        task, self.headline = TASKS[spec.task], _headline(observations, spec)
        self.overall = {"accuracy": None, "image_auroc": image_auroc(observations)}
        self.by_class: dict[str, dict[str, float | None]] = {}
        self.precisions: dict[str, Precisions] = {}
        self.confusion = image_confusion(observations, spec) if task.names_classes else None
        if self.confusion is None:  # every other score is of how well classes are named
            return
        self.overall["accuracy"] = self.confusion.correct / max(len(observations) + unreadable, 1)
        for label, own in zip(self.confusion.classes, self.confusion.by_class()[1:], strict=True):
            self.by_class[label] = {"precision": own["precision"], "recall": own["recall"]}
        for shape in task.shapes:
            if (shaped := labelled_with(observations, shape)) and shape == "mask":
                self._add_pixels(pixel_confusion(shaped, spec))
            if shaped and task.ranked:
                self._add_precisions(shape, average_precision(shaped, shape))

    def _add_pixels(self, pixels: Confusion) -> None:
        """The overall precision, recall and IoU are those of defect against background, whatever the class."""
        hits, said, true = pixels.counts[1:, 1:-1].sum(), pixels.counts[:, 1:-1].sum(), pixels.counts[1:].sum()
        background, *by_class = pixels.by_class()
        self.overall |= {"miou": pixels.mean_iou, "pixel_accuracy": pixels.accuracy}
        self.overall |= {"pixel_precision": ratio(hits, said), "pixel_recall": ratio(hits, true)}
        self.overall |= {"defect_iou": ratio(hits, true + said - hits), "background_iou": background["iou"]}
        for label, own in zip(pixels.classes, by_class, strict=True):
            self.by_class[label].update(iou=own["iou"], pixel_precision=own["precision"], pixel_recall=own["recall"])

    def _add_precisions(self, shape: str, precisions: Precisions) -> None:
        self.precisions[shape], prefix = precisions, "mask_" * (shape == "mask")
        self.overall |= {f"{prefix}map50": precisions.map50, f"{prefix}map50_95": float(precisions.curves.mean())}
        for label, own in zip(precisions.classes, precisions.curves, strict=True):
            self.by_class[label] |= {f"{prefix}ap50": float(own[0].mean()), f"{prefix}ap50_95": float(own.mean())}


def image_auroc(observations: Sequence[Observation]) -> float | None:
    """The chance that a defective image outscores a clean one. An image that was not inspected loses every pair."""
    found = [(each.result.findings, each.defective) for each in observations]
    bad = [findings.score if findings else -math.inf for findings, defective in found if defective]
    return auroc(bad, [findings.score if findings else math.inf for findings, defective in found if not defective])


def auroc(defective: Sequence[float], clean: Sequence[float]) -> float | None:
    if not (defective and clean):
        return None
    below, not_above = (np.searchsorted(np.sort(clean), defective, side) for side in ("left", "right"))
    return float((below + not_above).mean() / 2 / len(clean))


def quality(observations: Sequence[Observation], spec: Spec) -> tuple[str, float]:
    """The name and value of the headline score or, if the images cannot give it, the share of right verdicts."""
    key = _headline(observations, spec)
    if (value := _measure(key, observations, spec)) is not None:
        return NAMES[key], value
    right = sum(each.inspected and (each.result.verdict != "pass") == each.defective for each in observations)
    return "right verdicts", right / max(len(observations), 1)


def _headline(observations: Sequence[Observation], spec: Spec) -> str:
    """The task's own leading score, or the richest one that the labels allow."""
    task = TASKS[spec.task]
    keys = [task.headline, *["map50"] * task.ranked]
    poorest = "accuracy" if task.names_classes else task.headline
    return next((key for key in keys if labelled_with(observations, HEADLINES[key][0])), poorest)


def _measure(key: str, observations: Sequence[Observation], spec: Spec) -> float | None:
    return HEADLINES[key][1](labelled_with(observations, HEADLINES[key][0]) or observations, spec)


def selection_score(observations: Sequence[Observation], spec: Spec) -> float:
    """What training maximises: the headline score, averaged with image AUROC where there is one."""
    score = quality(observations, spec)[1]
    if _headline(observations, spec) == "mask_map50":
        score = (score + (_measure("map50", observations, spec) or 0)) / 2
    if (auroc := image_auroc(observations)) is not None:
        score = (score + auroc) / 2
    if not TASKS[spec.task].shapes and observations:
        # Worth less than one image, so that it only breaks ties.
        score -= 0.1 * (1 - _likelihood(observations)) / len(observations)
    return score


def _likelihood(observations: Sequence[Observation]) -> float:
    """The geometric mean of the probability given to the true class."""
    total = 0.0
    for observation in observations:
        probabilities = class_probabilities(observation)
        labels: Sequence[str | None] = observation.sample.labels or (None,)
        total += math.log(max(sum(probabilities.get(label, 0) for label in labels), 1e-3))
    return math.exp(total / len(observations))
