"""From a classifier's scores to its one candidate."""

import math
from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect
from tfdefect.tasks.findings import Findings
from tfdefect.tasks.outputs import Tile, expect_classes

HEAT_SIDE = 128


def find_class(views: Iterable[Tile], spec: Spec, width: int, height: int, thresholds: Mapping[str, float]) -> Findings:
    """The worst view decides. One that reaches its threshold is worse than any that does not, or is ignored."""
    worst: tuple[bool, float, str, list[float]] = False, -1.0, "", []
    heat = None
    for view in views:
        scores = view.outputs["scores"].tolist()
        expect_classes(len(scores), spec)
        top = scores.index(max(scores))
        score, label = min(sum(scores), 1.0) if spec.knows_clean else scores[top], spec.classes[top]
        worst = max(worst, (score >= thresholds[label], score, label, scores))
        if "heat" in view.outputs:
            own = view.outputs["heat"][:, :, top].astype(np.float32)
            heat = own if view.extent == (0, 0, width, height) else _paint(heat, own * score, view, width, height)
    _, score, label, scores = worst
    class_scores = dict(zip(spec.classes, scores, strict=True))
    defects = (Defect(label, score=score),)
    return Findings(width, height, score if spec.knows_clean else 1.0, defects, (), class_scores, heat)


def _paint(canvas: np.ndarray | None, heat: np.ndarray, view: Tile, width: int, height: int) -> np.ndarray:
    """Add a tile's heat to a map of the whole image."""
    if canvas is None:
        canvas = np.zeros((min(height, HEAT_SIDE), min(width, HEAT_SIDE)), np.float32)
    left, top, right, bottom = np.multiply(view.extent, (canvas.shape[1] / width, canvas.shape[0] / height) * 2)
    size = math.ceil(right) - int(left), math.ceil(bottom) - int(top)
    part = canvas[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
    mode = cv2.INTER_AREA if size[0] < heat.shape[1] else cv2.INTER_LINEAR
    np.maximum(part, cv2.resize(heat, size, interpolation=mode)[: part.shape[0], : part.shape[1]], out=part)
    return canvas
