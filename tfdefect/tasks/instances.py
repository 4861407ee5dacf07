"""An instance network's masks: making them when they are needed, and telling which show the same defect."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, replace
from typing import Any

import cv2
import numpy as np

from tfdefect.core.defects import Box, Defect, Mask, box_nesting
from tfdefect.core.geometry import empty_mask, overlap

NESTED = 0.6
"""Two instances of a class are one defect if this share of the smaller mask lies within the other."""


class LateMask(Mask):
    """A mask that is made when first read. Most candidates are too weak for anything but mAP to look at them."""

    def __init__(self, make: Callable[[], Mask]) -> None:
        object.__setattr__(self, "make", make)  # a Mask is frozen

    def __getattr__(self, name: str) -> Any:
        """Python comes here only for what is not set, so the first read of any field fills them all."""
        if name in Mask.__slots__:
            Mask.__init__(self, *astuple(self.make()))
        return object.__getattribute__(self, name)


def paste(probabilities: np.ndarray, span: Box, within: Box) -> Mask:
    """The pixels of `within` at which a small map, stretched over `span`, is above a half."""
    left, top, right, bottom = (round(edge) for edge in within)
    if right <= left or bottom <= top:
        return empty_mask(within[0], within[1])
    across, down = probabilities.shape[1] / (span[2] - span[0]), probabilities.shape[0] / (span[3] - span[1])
    to_cells = np.array(
        [[across, 0, (left + 0.5 - span[0]) * across - 0.5], [0, down, (top + 0.5 - span[1]) * down - 0.5]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = right - left, bottom - top
    pasted = cv2.warpAffine(probabilities, to_cells, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return Mask.of(pasted > 0.5, left, top)


def _nested(one: Mask | None, other: Mask | None) -> bool:
    if not (one and other and one.area and other.area):
        return True  # their boxes are all there is to go by
    shared = np.count_nonzero(one.within(other.box) & other.within(one.box)) if overlap(one.box, other.box) else 0
    return bool(shared >= NESTED * min(one.area, other.area))


def number_instances(found: Iterable[Defect], thresholds: Mapping[str, float]) -> list[Defect]:
    """Give a defect, and the weaker reports of it that lie within or around it, one number.

    None is dropped: any of them may be the one that breaks a size limit, or that fits a label best.
    """
    defects = [each if each.instance is None else replace(each, instance=None) for each in found]
    for label, threshold in thresholds.items():
        rows = [row for row, each in enumerate(defects) if each.score >= threshold and each.label == label]
        boxes, first = np.array([defects[row].box for row in rows]), np.ones(len(rows), bool)
        for place, row in enumerate(rows[1:], 1):
            near = box_nesting(boxes[place, None], boxes[:place])[0] >= NESTED
            for stronger in (rows[index] for index in np.flatnonzero(near & first[:place])):
                if _nested(defects[row].mask, defects[stronger].mask):
                    first[place] = False
                    for each in row, stronger:
                        defects[each] = replace(defects[each], instance=stronger)
                    break
    return defects
