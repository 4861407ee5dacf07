"""The `boxes` table, and choosing it from the training boxes."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from tfdefect.artifacts.description import Input
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.sample import Sample
from tfdefect.models.detection.anchors import cluster_anchors
from tfdefect.models.settings import Amount, Count, Settings, Share


class BoxSettings(Settings):
    fewest_detections: ClassVar[int] = 12
    anchors: list[list[Amount]]
    detections: Count
    nms: Share

    def choose(self, samples: Sequence[Sample], sizes: np.ndarray, anchors: int, seed: int) -> None:
        self.anchors = self.anchors or cluster_anchors(sizes, anchors, seed)
        if [len(anchor) for anchor in self.anchors] != [2] * anchors:
            raise TfdefectError(f"boxes.anchors must be {anchors} pairs of width and height.")
        most = max(len(sample.defects) for sample in samples)
        self.detections = self.detections or min(max(2 * most, self.fewest_detections), 100)


def box_sizes(samples: Sequence[Sample], size: Input) -> np.ndarray:
    """Every box's width and height, in input pixels."""
    sizes = []
    for sample in samples:
        boxes = np.array([defect.box for defect in sample.defects]).reshape(-1, 4)
        scale = 1 if size.tiled else np.array([size.width / sample.width, size.height / sample.height])
        sizes.append(np.minimum((boxes[:, 2:] - boxes[:, :2]) * scale, (size.width, size.height)))
    return np.concatenate(sizes).clip(min=0.25)
