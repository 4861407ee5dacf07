"""Single figures that do not depend on thresholds, for comparing weights and exports."""

import math
from collections.abc import Sequence

import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.evaluation.metrics.average_precision import average_precision
from tfdefect.evaluation.metrics.confusion import class_probabilities, image_confusion, pixel_confusion
from tfdefect.evaluation.observation import Observation, labelled_with


def image_auroc(observations: Sequence[Observation]) -> float | None:
    """The chance that a defective image outscores a clean one. An image that was not inspected loses every pair."""
    defective = sum(each.defective for each in observations)
    pairs = defective * (len(observations) - defective)
    if not pairs:
        return None
    scored = [(each.result.findings.score, each.defective) for each in observations if each.result.findings]
    bad, good = (np.sort([score for score, label in scored if label == side]) for side in (True, False))
    return float((np.searchsorted(good, bad, "left") + np.searchsorted(good, bad, "right")).sum() / 2 / pairs)


def quality(observations: Sequence[Observation], spec: Spec) -> tuple[str, float]:
    """The name and value of the task's headline score, or of the richest one that the labels allow."""
    if spec.task == "segment" and (masked := labelled_with(observations, "mask")):
        return "mIoU", pixel_confusion(masked, spec).mean_iou
    if spec.task == "instances" and (masked := labelled_with(observations, "mask")):
        return "mask mAP50", average_precision(masked, "mask", [0.5]).map50
    if spec.task in ("detect", "instances") and (boxed := labelled_with(observations, "box")):
        return "mAP50", average_precision(boxed, "box", [0.5]).map50
    return "accuracy", image_confusion(observations, spec).accuracy


def selection_score(observations: Sequence[Observation], spec: Spec) -> float:
    """What training maximises: the headline score, averaged with image AUROC where there is one."""
    name, score = quality(observations, spec)
    if name == "mask mAP50":
        score = (score + average_precision(labelled_with(observations, "box"), "box", [0.5]).map50) / 2
    if (auroc := image_auroc(observations)) is not None:
        score = (score + auroc) / 2
    if spec.task == "classify" and observations:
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
