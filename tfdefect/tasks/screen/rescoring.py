"""Giving a network's defects the scores of the decision head, which was trained for the verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tfdefect.core.defects import Defect
from tfdefect.core.geometry import empty_mask, enclosing
from tfdefect.tasks.screen.cells import STRONG, CellMap

PLAUSIBLE = 0.05
"""A weaker candidate never speaks for the evidence under it: a detector has such boxes everywhere."""


def rescore(
    defects: Sequence[Defect], evidence: CellMap, kinds: np.ndarray, classes: list[str], least: float, masks: bool
) -> tuple[Defect, ...]:
    """The best candidate on a peak takes the peak's score, and the others there a share of it by their own scores.

    A peak without a candidate becomes a defect of the likeliest of `kinds` [h, w, classes], with a box but no size.
    So the strongest defect always has the highest evidence, and no verdict is without a region.
    """
    placed = [evidence.highest(*evidence.under(defect, 1)) for defect in defects if defect.score >= PLAUSIBLE]
    faint = [replace(each, score=each.score * float(evidence.values.min())) for each in defects[len(placed) :]]
    best: dict[tuple[int, int], float] = {}
    for defect, (_, peak) in zip(defects, placed, strict=False):
        if has_shape(defect):
            best.setdefault(peak, defect.score)
    found = [
        replace(defect, score=score * min(defect.score / best.get(peak, STRONG), 1))
        for defect, (score, peak) in zip(defects, placed, strict=False)
    ]
    rough = []
    for spot in evidence.spots(least):
        if spot.peak not in best:
            box = evidence.outline(spot).box
            mask = empty_mask(box[0], box[1]) if masks else None
            rough.append(Defect(classes[int(kinds[spot.peak].argmax())], box, mask, spot.score, rough=True))
    found = [each for each in found if has_shape(each) or not any(_repeats(each, other) for other in rough)]
    return tuple(sorted(found + rough + faint, key=lambda defect: -defect.score))


def has_shape(defect: Defect) -> bool:
    return defect.box is not None and (defect.mask is None or defect.mask.area > 0)


def _repeats(peak: Defect, rough: Defect) -> bool:
    """Whether a segmenter's weak peak says nothing that the heads' own defect does not."""
    within = peak.box and rough.box and enclosing([peak.box, rough.box]) == rough.box
    return bool(within) and peak.label == rough.label and peak.score <= rough.score
