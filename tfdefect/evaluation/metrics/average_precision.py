"""COCO average precision for boxes and masks.

pycocotools matches the detections and builds the curves. It is handed overlaps that were computed on cropped masks,
and matches only the detections that are near a label, which makes it fast enough to run during training.
"""

import contextlib
import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfdefect.core.defects import Defect
from tfdefect.evaluation.metrics.overlap import iou
from tfdefect.evaluation.observation import Observation

COCO_OVERLAPS = tuple(np.linspace(0.5, 0.95, 10))
MOST_DETECTIONS = 100
"""For each image and class, as in COCO."""
ANY_AREA = [0, 1]


class Precisions(NamedTuple):
    classes: list[str]
    """Those that occur in the labels."""
    curves: np.ndarray
    """Precision [class, least IoU, 101 steps of recall]."""

    @property
    def map50(self) -> float:
        return float(self.curves[:, 0].mean())


def average_precision(
    observations: Sequence[Observation], shape: str, overlaps: Sequence[float] = COCO_OVERLAPS
) -> Precisions:
    """Score every candidate's `box` or `mask`. An image that could not be inspected has all its labels missed."""
    from pycocotools.cocoeval import COCOeval

    classes = sorted({label for each in observations for label in each.sample.labels})
    coco = COCOeval(iouType="bbox")
    coco.params.iouThrs = np.array(overlaps)
    coco.evalImgs = [_match_class(coco, observations, label, shape) for label in classes]
    # Each class now reads as one long image.
    coco.params.catIds, coco.params.imgIds = list(range(len(classes))), [0]
    coco.params.areaRng, coco.params.maxDets = [ANY_AREA], [MOST_DETECTIONS * len(observations)]
    coco._paramsEval = coco.params
    with contextlib.redirect_stdout(io.StringIO()):
        coco.accumulate()
    return Precisions(classes, coco.eval["precision"][..., 0, 0].transpose(2, 0, 1))


def _match_class(coco: Any, observations: Sequence[Observation], label: str, shape: str) -> dict[str, np.ndarray]:
    scores: list[float] = []
    matches, labelled = [], 0
    for observation in observations:
        found = [defect for defect in observation.candidates if defect.label == label][:MOST_DETECTIONS]
        truth = [defect for defect in observation.sample.defects if defect.label == label]
        scores += [defect.score for defect in found]
        matches.append(_match_image(coco, found, truth, shape))
        labelled += len(truth)
    matched = np.concatenate(matches, axis=1)
    return {
        "dtScores": np.array(scores),
        "dtMatches": matched,
        "dtIgnore": np.zeros_like(matched),
        "gtIgnore": np.zeros(labelled),
    }


def _match_image(coco: Any, found: list[Defect], truth: list[Defect], shape: str) -> np.ndarray:
    matched = np.zeros((len(coco.params.iouThrs), len(found)), bool)
    if found and truth:
        overlaps = iou(found, truth, shape)
        near = np.flatnonzero(overlaps.max(1) >= coco.params.iouThrs[0])
        if len(near):
            coco._gts[0, 0] = [{"id": index + 1, "area": 0, "ignore": 0, "iscrowd": 0} for index in range(len(truth))]
            coco._dts[0, 0] = [{"id": index + 1, "area": 0, "score": found[index].score} for index in near]
            coco.ious[0, 0] = overlaps[near]
            matched[:, near] = coco.evaluateImg(0, 0, ANY_AREA, MOST_DETECTIONS)["dtMatches"] > 0
    return matched
