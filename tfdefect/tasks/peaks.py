"""A segmenter's weak candidates: the peaks of a class that win no pixel, and that a low threshold can still reach."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import cv2
import numpy as np

from tfdefect.core.defects import Box, Defect, box_nesting
from tfdefect.core.geometry import empty_mask, enclosing, groups
from tfdefect.tasks.outputs import Extent
from tfdefect.tasks.probabilities import CONTESTED, ProbabilityMap, average, score_at

NOTICEABLE = 0.02
"""The least probability that makes a peak."""
REACH = 4
"""A peak is the highest cell within this many. That near a region of its class, it is part of the region."""
NEIGHBOURS = np.ones((2 * REACH + 1,) * 2, np.uint8)
FLOOD = 8 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY | 1 << 8


class Peak(NamedTuple):
    defect: Defect
    surroundings: Box
    source: tuple[Extent, Extent]
    """The tile and the block in which it was found."""


def _hills(plane: np.ndarray, least: float) -> Iterator[tuple[int, int, Extent]]:
    """Each peak of at least `least`, highest first: its column, its row and the box of its slopes to half its height.

    Lower peaks on those slopes belong to it. So a lower `least` adds peaks, and never changes one.
    """
    plane = np.ascontiguousarray(plane)
    left, top, width, height = cv2.boundingRect((plane >= np.float32(least)).view(np.uint8))
    if not width:
        return
    high = plane[top : top + height, left : left + width]
    cells = np.flatnonzero(high >= np.maximum(cv2.dilate(high, NEIGHBOURS), np.float32(least)))
    rows, columns = np.divmod(cells[np.argsort(-high.ravel()[cells], kind="stable")], width)
    taken = np.zeros((plane.shape[0] + 2, plane.shape[1] + 2), np.uint8)
    for row, column in zip((rows + top).tolist(), (columns + left).tolist(), strict=True):
        if not taken[row + 1, column + 1]:
            peak = float(plane[row, column])
            fall = peak - 0.5 if peak > CONTESTED else peak / 2  # a region must not swallow the weak peaks beside it
            x, y, width, height = cv2.floodFill(plane, taken, (column, row), (0,), (fall,), (0,), FLOOD)[3]
            yield column, row, (x, y, x + width, y + height)


class WeakPeaks:
    """Collects, block by block, every peak that reaches its threshold, and each class's highest in any case."""

    def __init__(self, classes: list[str], thresholds: Mapping[str, float], width: int, height: int) -> None:
        self.classes, self.thresholds, self.size = classes, thresholds, (width, height)
        self.found: list[Peak] = []
        self.highest: dict[str, Peak] = {}
        self.winners: set[str] = set()

    def search(self, maps: list[ProbabilityMap], block: Extent, winners: set[str]) -> None:
        """`winners` are the classes that have a region in the block."""
        self.winners |= winners
        for own in maps:
            for channel, (label, top) in enumerate(zip(self.classes, own.peaks, strict=True), 1):
                if top < NOTICEABLE:
                    continue
                least, most = max(self.thresholds[label], NOTICEABLE), score_at(maps, block, top)
                rows, columns = own.cells(block)
                plane = own.grid[rows, columns, channel]
                if least < CONTESTED and most >= self.thresholds[label]:
                    peaks = (self._peak(maps, own, block, channel, *hill) for hill in _hills(plane, least))
                    self.found += [peak for peak in peaks if peak and peak.defect.score >= self.thresholds[label]]
                best = self.highest[label].defect.score if label in self.highest else 0.0
                if label not in self.winners and most > best:
                    row, column = divmod(int(plane.argmax()), plane.shape[1])
                    peak = self._peak(maps, own, block, channel, column, row, (column, row, column + 1, row + 1))
                    if peak and peak.defect.score > best:
                        self.highest[label] = peak

    def _peak(
        self, maps: list[ProbabilityMap], own: ProbabilityMap, block: Extent, channel: int, x: int, y: int, hill: Extent
    ) -> Peak | None:
        """From the cells of one map that lie under the block, to the image's pixels."""
        rows, columns = own.cells(block)
        value = float(own.grid[rows.start + y, columns.start + x, channel])
        left, top, right, bottom = own.extent
        across, down = (right - left) / own.grid.shape[1], (bottom - top) / own.grid.shape[0]

        def pixel(column: float, row: float) -> tuple[int, int]:
            x, y = left + int((columns.start + column) * across), top + int((rows.start + row) * down)
            return min(max(x, block[0]), block[2]), min(max(y, block[1]), block[3])

        x, y = pixel(x + 0.5, y + 0.5)
        x, y = min(x, block[2] - 1), min(y, block[3] - 1)
        if len(maps) > 1:
            value = average(maps, (x, y, x + 1, y + 1), [channel]).item()
        if value < NOTICEABLE:
            return None
        mark = max(x - 2, 0), max(y - 2, 0), min(x + 3, self.size[0]), min(y + 3, self.size[1])
        box = enclosing([mark, pixel(*hill[:2]) + pixel(*hill[2:])])
        defect = Defect(self.classes[channel - 1], box, empty_mask(x, y), score_at(maps, (x, y, x + 1, y + 1), value))
        surroundings = x - REACH * across, y - REACH * down, x + 1 + REACH * across, y + 1 + REACH * down
        return Peak(defect, surroundings, (own.extent, block))

    def defects(self, regions: list[Defect]) -> list[Defect]:
        """The peaks that are no part of a region, each once, however many tiles saw it."""
        defects = []
        for label in self.classes:
            peaks = [peak for peak in self.found if peak.defect.label == label]
            if peaks and label in self.winners:
                peaks = _apart(peaks, [region for region in regions if region.label == label])
            for group in groups(len(peaks), _meeting(peaks)) if peaks else ():
                parts = [peaks[index].defect for index in group]
                best = max(parts, key=lambda part: part.score)
                defects.append(Defect(label, enclosing(part.box for part in parts if part.box), best.mask, best.score))
            if not peaks and label in self.highest and label not in self.winners:
                defects.append(self.highest[label].defect)
        return defects


def _apart(peaks: list[Peak], regions: list[Defect]) -> list[Peak]:
    """The peaks that have no pixel of a region in their surroundings."""
    masks = [region.mask for region in regions if region.mask]
    boxes = np.array([mask.box for mask in masks])

    def touches(box: Box) -> bool:
        return any(masks[index].within(box).any() for index in np.flatnonzero(box_nesting(np.array([box]), boxes)))

    return [peak for peak in peaks if not touches(peak.surroundings)]


def _meeting(peaks: list[Peak]) -> Iterator[tuple[int, int]]:
    """Pairs of peaks from different tiles or blocks whose boxes overlap."""
    if len({peak.source for peak in peaks}) > 1:
        boxes = np.array([peak.defect.box for peak in peaks]) + np.array([-1, -1, 1, 1])
        for index, peak in enumerate(peaks):
            for other in np.flatnonzero(box_nesting(boxes[index, None], boxes[:index])).tolist():
                if peaks[other].source != peak.source:
                    yield index, other
