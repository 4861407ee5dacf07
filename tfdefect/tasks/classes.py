"""From a classifier's scores to a candidate for each class."""

import math
from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect
from tfdefect.tasks.findings import Findings
from tfdefect.tasks.outputs import Tile, expect_classes, tile_score

HEAT_SIDE = 128
RIVAL = 0.05
"""A classifier that saw no clean image has no thresholds. Beside its likeliest class, it gives those this likely."""


def _class_scores(probabilities: list[float], knows_clean: bool) -> list[float]:
    """Each class is credited with as much of every other's probability as it has itself.

    So the likeliest scores the chance that the part is not clean, a close rival nearly as much, and no score falls
    when a probability rises.
    """
    if not knows_clean:
        return probabilities
    return [min(sum(min(own, other) for other in probabilities), 1.0) for own in probabilities]


def find_class(views: Iterable[Tile], spec: Spec, width: int, height: int, thresholds: Mapping[str, float]) -> Findings:
    """Each class keeps its highest score in any view. The probabilities shown are those of the worst view."""
    worst: tuple[bool, float, list[float]] = False, -1.0, [0.0] * len(spec.classes)
    highest: dict[str, float] = {}
    heat, faintest = None, 0.0
    for view in views:
        if "scores" not in view.outputs:
            faintest = max(faintest, tile_score(0.0, view.defective))
            continue
        probabilities = view.outputs["scores"].tolist()
        expect_classes(len(probabilities), spec)
        scores = _class_scores(probabilities, spec.knows_clean)
        least = 0 if spec.knows_clean else min(RIVAL, max(scores))
        found = {label: score for label, score in zip(spec.classes, scores, strict=True) if score >= least}
        highest |= {label: score for label, score in found.items() if score >= highest.get(label, 0)}
        # A class that reaches its threshold is worse than any that does not, or is ignored.
        reached, score, _, top = max(
            (scores[index] >= thresholds[label], scores[index], probabilities[index], index)
            for index, label in enumerate(spec.classes)
        )
        worst = max(worst, (reached, score, probabilities))
        if "heat" in view.outputs:
            own = view.outputs["heat"][:, :, top].astype(np.float32)
            heat = own if view.extent == (0, 0, width, height) else _paint(heat, own * score, view, width, height)
    defects = tuple(sorted((Defect(label, score=score) for label, score in highest.items()), key=lambda d: -d.score))
    score = max([faintest, *highest.values()]) if spec.knows_clean else 1.0
    return Findings(width, height, score, defects, (), dict(zip(spec.classes, worst[2], strict=True)), heat)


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
