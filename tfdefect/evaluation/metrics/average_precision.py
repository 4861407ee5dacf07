"""COCO average precision for boxes and masks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfdefect.core.defects import Defect
from tfdefect.evaluation.metrics.overlap import iou
from tfdefect.evaluation.observation import Observation

COCO_OVERLAPS = tuple(np.linspace(0.5, 0.95, 10))
MOST_DETECTIONS = 100
"""For each image and class, as in COCO."""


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
    from faster_coco_eval import COCO, COCOeval_faster

    classes = sorted({label for each in observations for label in each.sample.labels})
    sides = [each.sample.defects for each in observations], [each.candidates for each in observations]

    class CroppedOverlaps(COCOeval_faster):
        """Masks are compared within their boxes, where COCO's would each be encoded at the size of the image."""

        def computeIoU(self, image: int, kind: int) -> list[list[float]]:
            truth, found = ([each for each in side[image] if each.label == classes[kind]] for side in sides)
            return iou(found[:MOST_DETECTIONS], truth, shape).tolist()

    def as_coco(by_image: list[tuple[Defect, ...]]) -> COCO:
        known = [(image, each) for image, defects in enumerate(by_image) for each in defects if each.label in classes]
        annotations = [
            {"id": number, "image_id": image, "category_id": classes.index(each.label), "score": each.score, "area": 1}
            for number, (image, each) in enumerate(known, 1)
        ]
        images, kinds = ([{"id": index} for index in range(len(each))] for each in (by_image, classes))
        return COCO({"images": images, "categories": kinds, "annotations": annotations})

    coco = CroppedOverlaps(*map(as_coco, sides), "bbox", print_function=lambda _: None)
    coco.params.iouThrs, coco.params.maxDets, coco.params.areaRng = np.array(overlaps), [MOST_DETECTIONS], [[0, 1]]
    coco.evaluate()
    return Precisions(classes, coco.eval["precision"][..., 0, 0].transpose(2, 0, 1))
