"""Giving a network's defects the scores of the decision head, which was trained for the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tfdefect.core.defects import Defect
from tfdefect.core.geometry import empty_mask, enclosing
from tfdefect.tasks.screen.cells import STRONG, CellMap, Spot

PLAUSIBLE = 0.05
"""A weaker candidate never speaks for the evidence under it: a detector has such boxes everywhere."""
SPILL = 2
"""The heads are not trained to be quiet within this many cells of a defect."""


def rescore(
    defects: Sequence[Defect], evidence: CellMap, kinds: np.ndarray, classes: list[str], least: float, masks: bool
) -> tuple[Defect, ...]:
    """The best candidate on a peak takes the peak's score, and the others there a share of it by their own scores.

    Evidence that no candidate covers becomes a defect of the likeliest of `kinds` [h, w, classes], with a box but no
    size. So the strongest defect always has the highest evidence, and no verdict is without a region.
    """
    placed = [evidence.highest(*evidence.under(defect, 1)) for defect in defects if defect.score >= PLAUSIBLE]
    faint = [replace(each, score=each.score * float(evidence.values.min())) for each in defects[len(placed) :]]
    best: dict[tuple[int, int], float] = {}
    steps = np.full(evidence.values.shape, np.inf, np.float32)  # from the nearest of the best candidates
    for defect, (_, peak) in zip(defects, placed, strict=False):
        if has_shape(defect) and peak not in best:
            best[peak], (window, own) = defect.score, evidence.around(defect, SPILL)
            np.minimum(steps[window], own, out=steps[window])
    rough, numbers = [], np.zeros(evidence.values.shape, np.int32)
    for number, spot in enumerate(evidence.spots(least), 1):
        numbers[spot.window][spot.cells] = number
        shared = spot.peak in best
        for kind, part in _uncovered(spot, evidence, kinds, steps if shared else None):
            box = evidence.outline(part).box
            mask = empty_mask(box[0], box[1]) if masks else None
            rough.append(Defect(classes[kind], box, mask, part.score, rough=True, spot=number * shared))
    found = [
        replace(defect, score=score * min(defect.score / best.get(peak, STRONG), 1), spot=int(numbers[peak]))
        for defect, (score, peak) in zip(defects, placed, strict=False)
    ]
    found = [each for each in found if has_shape(each) or not any(_repeats(each, other) for other in rough)]
    return tuple(sorted(found + rough + faint, key=lambda defect: -defect.score))


def _uncovered(
    spot: Spot, evidence: CellMap, kinds: np.ndarray, steps: np.ndarray | None
) -> Iterator[tuple[int, Spot]]:
    """By class, the cells of a spot that are too many `steps` from any candidate: the rest of a defect that is partly
    outlined, or its neighbour. A cell to which the heads give a class is no mere spill.
    """
    own = kinds[spot.window]
    named = own.max(2) >= STRONG
    left = spot.cells if steps is None else spot.cells & (steps[spot.window] > SPILL - named)
    if left.any():
        labels = np.where(named, own.argmax(2), kinds[evidence.highest(spot.window, left)[1]].argmax())
        for kind in np.unique(labels[left]).tolist():
            cells = left & (labels == kind)
            yield kind, Spot(*evidence.highest(spot.window, cells), spot.window, cells)


def has_shape(defect: Defect) -> bool:
    return defect.box is not None and (defect.mask is None or defect.mask.area > 0)


def _repeats(peak: Defect, rough: Defect) -> bool:
    """Whether a segmenter's weak peak says nothing that the heads' own defect does not."""
    within = peak.box and rough.box and enclosing([peak.box, rough.box]) == rough.box
    return bool(within) and peak.label == rough.label and peak.score <= rough.score
