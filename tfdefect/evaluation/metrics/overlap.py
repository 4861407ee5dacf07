"""How labelled and found defects overlap. Masks are compared within their own boxes, whatever the image's size."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfdefect.core.defects import Defect, Mask, box_iou

LEAST_SHARE = 0.25
"""Two defects are at the same place if they share this much of the smaller one."""


def area(defect: Defect) -> float:
    """In pixels: that of its mask, else of its box, else 0."""
    left, top, right, bottom = defect.box or (0, 0, 0, 0)
    return (defect.mask and defect.mask.area) or (right - left) * (bottom - top)


def iou(found: Sequence[Defect], truth: Sequence[Defect], shape: str) -> np.ndarray:
    """Intersection over union, [found, truth], of their `box` or `mask`."""
    overlaps = box_iou(_boxes(found), _boxes(truth))
    if shape == "box":
        return overlaps
    of_masks = np.zeros_like(overlaps)
    for pair, shared, areas in _mask_overlaps(found, truth, overlaps > 0):
        of_masks[pair] = shared / (sum(areas) - shared)
    return of_masks


def same_place(found: Sequence[Defect], truth: Sequence[Defect]) -> np.ndarray:
    """Booleans [found, truth]: by masks where both have one, else by boxes, else by whether the classes agree."""
    if not (found and truth and all(each.box for each in (*found, *truth))):
        agree = [[one.label == other.label for other in truth] for one in found]
        return np.array(agree, bool).reshape(len(found), len(truth))
    boxes = _boxes(found), _boxes(truth)
    first, second = ((side[:, 2:] - side[:, :2]).prod(1) for side in boxes)
    overlaps = box_iou(*boxes)
    in_both = overlaps * (first[:, None] + second) / (1 + overlaps)
    together = (overlaps > 0) & (in_both >= LEAST_SHARE * np.minimum(first[:, None], second))
    for pair, shared, areas in _mask_overlaps(found, truth, overlaps > 0):
        together[pair] = shared >= LEAST_SHARE * min(areas)
    return together


def _boxes(defects: Sequence[Defect]) -> np.ndarray:
    return np.array([defect.box or (0, 0, 0, 0) for defect in defects], float).reshape(-1, 4)


def _mask_overlaps(
    found: Sequence[Defect], truth: Sequence[Defect], near: np.ndarray
) -> Iterator[tuple[tuple[int, int], int, tuple[int, int]]]:
    """For each near pair that has two masks: its indices, the pixels that they share, and their areas."""
    for column in np.flatnonzero(near.any(0)).tolist():
        if (label := truth[column].mask) and label.area:
            pixels = label.pixels
            for row in np.flatnonzero(near[:, column]).tolist():
                if (mask := found[row].mask) and mask.area:
                    both = pixels[_within(label, mask)] & mask.pixels[_within(mask, label)]
                    yield (row, column), int(np.count_nonzero(both)), (mask.area, label.area)


def _within(mask: Mask, other: Mask) -> tuple[slice, slice]:
    """The part of `mask.pixels` that the other's box covers."""
    left, top, right, bottom = (max(int(edge), 0) for edge in np.subtract(other.box, (mask.x, mask.y) * 2))
    return slice(top, bottom), slice(left, right)
