"""How labelled and found defects overlap. Masks are compared within their own boxes, whatever the image's size."""

from collections.abc import Sequence

import numpy as np

from tfdefect.defects import Defect, Mask, box_iou

LEAST_SHARE = 0.25
"""Two defects are at the same place if they share this much of the smaller one."""


def area(defect: Defect) -> float:
    """In pixels: that of its mask, else of its box, else 0."""
    if defect.mask:
        return defect.mask.area
    left, top, right, bottom = defect.box or (0, 0, 0, 0)
    return (right - left) * (bottom - top)


def iou(found: Sequence[Defect], truth: Sequence[Defect], shape: str) -> np.ndarray:
    """Intersection over union, [found, truth], of their `box` or `mask`."""
    if shape == "box":
        return box_iou(_boxes(found), _boxes(truth))
    shared = _shared_pixels(found, truth)
    first, second = (np.array([each.mask.area if each.mask else 0 for each in side]) for side in (found, truth))
    return shared / np.maximum(first[:, None] + second - shared, 1)


def same_place(found: Sequence[Defect], truth: Sequence[Defect]) -> np.ndarray:
    """Booleans [found, truth]. Where either side has only a class, the classes must agree instead."""
    both = [*found, *truth]
    if not (found and truth and all(each.box for each in both)):
        agree = [[one.label == other.label for other in truth] for one in found]
        return np.array(agree, bool).reshape(len(found), len(truth))
    if all(each.mask for each in both):
        shared = _shared_pixels(found, truth)
        first, second = (np.array([area(each) for each in side]) for side in (found, truth))
    else:
        boxes = _boxes(found), _boxes(truth)
        first, second = ((side[:, 2:] - side[:, :2]).prod(1) for side in boxes)
        ratio = box_iou(*boxes)
        shared = ratio * (first[:, None] + second) / (1 + ratio)
    return (shared > 0) & (shared >= LEAST_SHARE * np.minimum(first[:, None], second))


def _boxes(defects: Sequence[Defect]) -> np.ndarray:
    return np.array([defect.box or (0, 0, 0, 0) for defect in defects], float).reshape(-1, 4)


def _shared_pixels(found: Sequence[Defect], truth: Sequence[Defect]) -> np.ndarray:
    nothing = Mask(0, 0, 0, 0, 0, b"")
    first, second = ([each.mask or nothing for each in side] for side in (found, truth))
    near = box_iou(*(np.array([mask.box for mask in side], float).reshape(-1, 4) for side in (first, second))) > 0
    shared = np.zeros(near.shape)
    for column in np.flatnonzero(near.any(0)):
        label, pixels = second[column], second[column].pixels
        for row in np.flatnonzero(near[:, column]):
            mask = first[row]
            shared[row, column] = np.count_nonzero(pixels[_within(label, mask)] & mask.pixels[_within(mask, label)])
    return shared


def _within(mask: Mask, other: Mask) -> tuple[slice, slice]:
    """The part of `mask.pixels` that the other's box covers."""
    top, left = other.y - mask.y, other.x - mask.x
    return slice(max(top, 0), top + other.height), slice(max(left, 0), left + other.width)
