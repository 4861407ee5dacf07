"""A segmenter's coarse grid of probabilities, read at any window of the image's pixels. Channel 0 is the background."""

from functools import lru_cache

import numpy as np

from tfdefect.core.defects import Box
from tfdefect.core.geometry import overlap
from tfdefect.tasks.outputs import Extent, Tile, tile_score

CONTESTED = 0.52
"""No class can beat a background this likely. It is above a half because int8 probabilities are rounded."""


@lru_cache(maxsize=256)
def _taps(cells: int, pixels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel, the two cells that half-pixel bilinear resizing mixes, and the second one's weight."""
    position = ((np.arange(pixels) + 0.5) * cells / pixels - 0.5).clip(0, cells - 1)
    first = position.astype(np.intp)
    return first, np.minimum(first + 1, cells - 1), (position - first).astype(np.float32)


class ProbabilityMap:
    """One view's probabilities, addressed in the image's pixels."""

    def __init__(self, view: Tile) -> None:
        self.extent, self.defective = view.extent, view.defective
        self.grid = view.outputs["probabilities"].astype(np.float32, copy=False)
        rows, columns, _ = self.grid.shape
        # Two reductions along long rows are many times faster than one over the short last axis.
        self.peaks = self.grid.reshape(rows, -1).max(0).reshape(columns, -1).max(0)[1:].tolist()
        """Each defect class's highest probability."""
        contested = max(self.peaks) * len(self.peaks) > 1 - CONTESTED
        self.hot = self.grid[:, :, 0] < CONTESTED if contested else None
        """The cells in which a defect class may win; None if there can be none."""

    def taps(self, axis: int, start: int, stop: int) -> tuple[slice, np.ndarray, np.ndarray, np.ndarray]:
        """Which of the pixels from start to stop the view covers, counted from start, and their taps. Axis 0 is y."""
        origin, end = self.extent[1 - axis], self.extent[3 - axis]
        low = max(start, origin)
        high = max(min(stop, end), low)
        first, second, weight = _taps(self.grid.shape[axis], end - origin)
        part = slice(low - origin, high - origin)
        return slice(low - start, high - start), first[part], second[part], weight[part]

    def cells(self, window: Extent) -> tuple[slice, slice]:
        """The part of the grid that a window reads."""
        if window == self.extent:
            return slice(0, None), slice(0, None)
        _, above, below, _ = self.taps(0, window[1], window[3])
        _, before, after, _ = self.taps(1, window[0], window[2])
        return slice(above[0], below[-1] + 1), slice(before[0], after[-1] + 1)

    def mark(self, flags: np.ndarray, axis: int, window: Extent) -> None:
        """Flag the window's rows (axis 0) or columns in which a defect class may win."""
        if self.hot is not None and overlap(self.extent, window):
            rows, columns = self.cells(window)
            lines = np.logical_or.reduce(self.hot[rows] if axis else self.hot[:, columns], 1 - axis)
            covered, first, second, _ = self.taps(axis, window[1 - axis], window[3 - axis])
            flags[covered] |= lines[first] | lines[second]

    def rivals(self, window: Extent) -> list[int]:
        """The channels that beat the background somewhere under the window."""
        cells = self.grid[self.cells(window)]
        strong = [channel for channel, peak in enumerate(self.peaks, 1) if peak * len(self.peaks) > 1 - CONTESTED]
        return [channel for channel in strong if (cells[:, :, channel] > cells[:, :, 0]).any()]

    def sample(self, window: Extent, channels: list[int]) -> tuple[tuple[slice, slice], np.ndarray]:
        """The part of the window that the view covers, and the upsampled [channels, height, width] there."""
        rows, above, below, down = self.taps(0, window[1], window[3])
        columns, before, after, across = self.taps(1, window[0], window[2])
        top, left = above[0], before[0]
        planes = self.grid[top : below[-1] + 1, left : after[-1] + 1].transpose(2, 0, 1)[channels]
        planes = _mix(planes.take(before - left, 2), planes.take(after - left, 2), across)
        return (rows, columns), _mix(planes.take(above - top, 1), planes.take(below - top, 1), down[:, None])


def _mix(first: np.ndarray, second: np.ndarray, weight: np.ndarray) -> np.ndarray:
    second -= first
    second *= weight
    second += first
    return second


def average(maps: list[ProbabilityMap], window: Extent, channels: list[int]) -> np.ndarray:
    """The mean, [channels, height, width], of the maps that cover each of the window's pixels."""
    samples = [each.sample(window, channels) for each in maps if overlap(each.extent, window)]
    shape = window[3] - window[1], window[2] - window[0]
    if len(samples) == 1 and samples[0][1].shape[1:] == shape:
        return samples[0][1]
    total, count = np.zeros((len(channels), *shape), np.float32), np.zeros(shape, np.float32)
    for (rows, columns), planes in samples:
        total[:, rows, columns] += planes
        count[rows, columns] += 1
    return total / np.maximum(count, 1)


def score_at(maps: list[ProbabilityMap], box: Box, peak: float) -> float:
    """The score of a peak, by the most defective of the tiles that saw it."""
    tiles = [each.defective for each in maps if each.defective is not None and overlap(each.extent, box)]
    return tile_score(peak, max(tiles, default=None))
