"""A coarse map of scores over a whole image, and the regions around its peaks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tfdefect.core.defects import Box, Defect, Mask
from tfdefect.tasks.outputs import Extent

Window = tuple[slice, slice]
STRONG = 0.5
"""Neighbouring cells from this score on are one spot. Each weaker peak is a spot of its own."""
EDGE = 0.6
"""A weak spot ends where the score has fallen to this share of its peak."""
NOTICEABLE, MOST_WEAK = 0.1, 4
"""Of the peaks that reach no threshold, a few are kept for calibration and for listing."""
WEAK_REACH = 4
HEAT_SIDE = 256


@dataclass(frozen=True, slots=True)
class Spot:
    score: float
    peak: tuple[int, int]
    window: Window
    cells: np.ndarray
    """Which cells of the window belong to it."""


@dataclass(frozen=True, slots=True)
class CellMap:
    values: np.ndarray
    """Float32 [rows, columns], stretched over the image."""
    width: int
    height: int

    def spots(self, least: float) -> list[Spot]:
        """Strongest first: the highest peak, every spot that reaches `least`, and a few weaker ones."""
        strong = self.values >= STRONG
        found = list(self._strong_spots(strong)) if strong.any() else []
        floor = min(least, NOTICEABLE, float(self.values.max()))
        peaks = (self.values == cv2.dilate(self.values, np.ones((3, 3)))) & (self.values >= floor) & ~strong
        places, taken = np.argwhere(peaks)[np.argsort(-self.values[peaks], kind="stable")], strong.copy()
        for row, column in places.tolist():
            score = float(self.values[row, column])
            if score < least and len(found) >= MOST_WEAK:
                break
            if not taken[row, column]:
                window = self._grown((slice(row, row + 1), slice(column, column + 1)), WEAK_REACH)
                high = (self.values[window] >= EDGE * score) & ~taken[window]
                labels = cv2.connectedComponents(high.view(np.uint8))[1]
                cells = labels == labels[row - window[0].start, column - window[1].start]
                taken[window] |= cells
                found.append(Spot(score, (row, column), window, cells))
        return sorted(found, key=lambda spot: -spot.score)

    def _strong_spots(self, strong: np.ndarray) -> Iterator[Spot]:
        _, labels, boxes, _ = cv2.connectedComponentsWithStats(strong.view(np.uint8))
        for number, (x, y, width, height, _) in enumerate(boxes[1:].tolist(), 1):
            window = self._grown((slice(y, y + height), slice(x, x + width)), 1)
            cells = labels[window] == number
            yield Spot(*self.highest(window, cells), window, cells)

    def highest(self, window: Window, cells: np.ndarray) -> tuple[float, tuple[int, int]]:
        """The score and place of the highest of some cells of a window."""
        _, score, _, (x, y) = cv2.minMaxLoc(self.values[window], cells.view(np.uint8))
        return score, (window[0].start + y, window[1].start + x)

    def outline(self, spot: Spot) -> Mask:
        """A spot's pixels. They reach a few cells beyond a strong defect, which errs towards failing it."""
        (rows, columns), (across, down) = spot.window, self._cell
        left, top = int(columns.start * across), int(rows.start * down)
        size = max(int(columns.stop * across) - left, 1), max(int(rows.stop * down) - top, 1)
        shares = self.values[spot.window] / max(min(STRONG, EDGE * spot.score), 1e-30)
        levels = (np.where(spot.cells, shares.clip(1.3, 2), np.where(shares < 1, shares, 0)) * 127).astype(np.uint8)
        pixels = cv2.resize(levels, size, interpolation=cv2.INTER_LINEAR)
        return Mask.of(pixels >= min(127, pixels.max()), left, top)

    def under(self, defect: Defect, margin: int) -> tuple[Window, np.ndarray]:
        """The cells that a defect's mask, or else its box, touches, and those within `margin` cells of them."""
        window, steps = self.around(defect, margin)
        return window, steps <= margin

    def around(self, defect: Defect, margin: int) -> tuple[Window, np.ndarray]:
        """A window with a margin around a defect, and how many cells each of its cells lies from the defect."""
        (across, down), mask = self._cell, defect.mask if defect.mask and defect.mask.area else None
        box: Box = mask.box if mask else defect.box or (0, 0, self.width, self.height)
        first = min(int(box[1] / down), len(self.values) - 1), min(int(box[0] / across), self.values.shape[1] - 1)
        inner = slice(first[0], math.ceil(box[3] / down)), slice(first[1], math.ceil(box[2] / across))
        window = self._grown(inner, margin)
        away, (top, left) = np.ones(self.values[window].shape, np.uint8), (span.start for span in window)
        if mask:
            rows, columns = mask.pixels.nonzero()
            rows, columns = ((rows + mask.y) / down).astype(np.intp), ((columns + mask.x) / across).astype(np.intp)
            away[rows - top, columns - left] = 0
        else:
            away[first[0] - top :, first[1] - left :][: _length(inner[0]), : _length(inner[1])] = 0
        return window, cv2.distanceTransform(away, cv2.DIST_C, 3)

    def heat(self) -> np.ndarray:
        """The map for a picture. Shrinking a scan's keeps every peak."""
        step = math.ceil(max(self.values.shape) / HEAT_SIDE)
        return self.values if step == 1 else cv2.dilate(self.values, np.ones((step, step)))[::step, ::step].copy()

    @property
    def _cell(self) -> tuple[float, float]:
        return self.width / self.values.shape[1], self.height / self.values.shape[0]

    def _grown(self, window: Window, margin: int) -> Window:
        rows, columns = (
            slice(max(span.start - margin, 0), min(span.stop + margin, length))
            for span, length in zip(window, self.values.shape, strict=True)
        )
        return rows, columns


def _length(span: slice) -> int:
    return max(span.stop - span.start, 1)


def merge_tiles(tiles: Sequence[tuple[Extent, np.ndarray]], width: int, height: int) -> np.ndarray:
    """Maps [h, w, C] as one for the image. Where tiles overlap, the one with the higher first channel counts."""
    (left, top, right, bottom), first = tiles[0]
    if (left, top, right, bottom) == (0, 0, width, height):
        return first
    across, down = first.shape[1] / (right - left), first.shape[0] / (bottom - top)
    whole = np.zeros((max(round(height * down), 1), max(round(width * across), 1), first.shape[2]), np.float32)
    for (left, top, _, _), values in tiles:
        part = whole[round(top * down) :, round(left * across) :][: len(values), : values.shape[1]]
        values = values[: len(part), : part.shape[1]]
        np.copyto(part, values, where=values[:, :, :1] >= part[:, :, :1])
    return whole
