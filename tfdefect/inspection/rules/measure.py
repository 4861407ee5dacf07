"""The size of a defect, from its mask."""

import heapq
import math
from functools import cached_property

import cv2
import numpy as np

from tfdefect.core.defects import Mask

Cell = tuple[int, int]
MOST_PIXELS = 1 << 20
"""Larger masks are reduced for the steps whose cost grows with them."""
MOST_CELLS = 3000


class Size:
    """Area, length and width, each worked out when first asked for, in the unit of a pixel's sides `(x, y)`."""

    def __init__(self, mask: Mask, pixel: tuple[float, float] = (1.0, 1.0)) -> None:
        self.mask, self.pixel = mask, pixel
        self.area = mask.area * pixel[0] * pixel[1]

    @cached_property
    def _solid(self) -> np.ndarray:
        return self.mask.pixels.view(np.uint8)

    @cached_property
    def width(self) -> float:
        """The diameter of the largest circle that fits inside."""
        return _widest(self._solid, self.pixel) if self.area else 0.0

    @cached_property
    def length(self) -> float:
        """From end to end along the defect; never less than the distance between its two farthest points."""
        if not self.area:
            return 0.0
        outlines = cv2.findContours(self._solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        hull = cv2.convexHull(np.concatenate(outlines))[:, 0] * self.pixel
        spans = np.linalg.norm(hull[:, None] - hull, axis=2)
        first, second = divmod(int(spans.argmax()), len(hull))
        straight = _with_ends(hull[[first, second]], self.pixel)
        if self.mask.area > 0.8 * cv2.contourArea((hull / self.pixel).astype(np.float32)):
            return straight  # it nearly fills its hull, so it does not bend
        ring = sum(map(cv2.contourArea, outlines)) > 2 * self.mask.area  # its farthest point is half way round
        return max(straight, self._along() * (2 if ring else 1))

    def _along(self) -> float:
        """Cover the defect with square cells half as wide as it, and follow the longest way through their centres."""
        stride = math.ceil(math.sqrt(self.mask.area / MOST_PIXELS))
        places = np.argwhere(self._solid[::stride, ::stride])[:, ::-1] * stride
        side = max(min(self.width, math.sqrt(self.area) / 4) / 2, math.sqrt(self.area / MOST_CELLS))
        points, cells = places * np.array(self.pixel, float), places // np.maximum(side / np.array(self.pixel), stride)
        keys = cells @ (1, 1 << 24)
        _, firsts, owners, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        middles = np.stack([np.bincount(owners, axis) / counts for axis in points.T], 1).tolist()
        centres = dict(zip(map(tuple, cells[firsts].astype(int).tolist()), middles, strict=True))
        total = 0.0
        while centres:  # an instance's mask may lie in pieces
            one_end = _farthest(centres, next(iter(centres)))[0][0]
            path, reached = _farthest(centres, one_end)
            line = np.array([centres[cell] for cell in path])
            for end, inner in (0, min(2, len(line) - 1)), (-1, -min(3, len(line))):  # move each end out to the tip
                own = points[(cells == path[end]).all(1)]
                line[end] = own[np.linalg.norm(own - line[inner], axis=1).argmax()]
            tolerance = max(side / 2, *self.pixel)  # without it, the steps of the pixel grid would add length
            total += _with_ends(cv2.approxPolyDP(line.astype(np.float32), tolerance, False)[:, 0], self.pixel)
            centres = {cell: centre for cell, centre in centres.items() if cell not in reached}
        return total


def _with_ends(line: np.ndarray, pixel: tuple[float, float]) -> float:
    """The length of a line through pixel centres, with the half pixel that lies beyond each end."""
    steps = np.diff(line.astype(float), axis=0)
    lengths, in_pixels = np.hypot(*steps.T), np.hypot(*(steps / pixel).T)
    return float(lengths.sum() + np.mean(lengths[[0, -1]] / in_pixels[[0, -1]])) if lengths.any() else max(pixel)


def _farthest(centres: dict[Cell, list[float]], start: Cell) -> tuple[list[Cell], dict[Cell, Cell]]:
    """The way back from the farthest cell, and all cells reached. Importing SciPy's Dijkstra would take 0.3 s."""
    queue, came_from, last = [(0.0, start, start)], {}, start
    while queue:
        distance, cell, previous = heapq.heappop(queue)
        if cell in came_from:
            continue
        came_from[cell], last = previous, cell
        for near in [(cell[0] + x, cell[1] + y) for x in (-1, 0, 1) for y in (-1, 0, 1)]:
            if near in centres and near not in came_from:
                heapq.heappush(queue, (distance + math.dist(centres[cell], centres[near]), near, cell))
    path = [last]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path, came_from


def _widest(solid: np.ndarray, pixel: tuple[float, float]) -> float:
    """Twice the greatest distance to the outline. A large mask is first reduced or, if that would erase it, cropped."""
    if solid.size > MOST_PIXELS:
        factor = math.ceil(math.sqrt(solid.size / MOST_PIXELS) * 1.5)
        size = math.ceil(solid.shape[1] / factor), math.ceil(solid.shape[0] / factor)
        density = cv2.resize(solid * np.uint8(255), size, interpolation=cv2.INTER_AREA)
        across, down = solid.shape[1] / size[0], solid.shape[0] / size[1]
        coarse = _widest((density > 127).view(np.uint8), (pixel[0] * across, pixel[1] * down))
        if coarse > 8 * factor * max(pixel):
            return coarse
        x, y = cv2.minMaxLoc(cv2.blur(density.astype(np.float32), (5, 5)))[3]  # it is thin: look where it is densest
        solid = solid[max(int(y * down) - 500, 0) :, max(int(x * across) - 500, 0) :][:1000, :1000]
    # Square pixels of half the size, so that a circle can be centred between two of the real ones.
    unit = max(min(pixel) / 2, math.sqrt(solid.size * pixel[0] * pixel[1] / (4 * MOST_PIXELS)))
    size = max(round(solid.shape[1] * pixel[0] / unit), 1), max(round(solid.shape[0] * pixel[1] / unit), 1)
    fine = np.pad(cv2.resize(solid, size, interpolation=cv2.INTER_NEAREST_EXACT), 1)
    return 2 * unit * float(cv2.distanceTransform(fine, cv2.DIST_L2, cv2.DIST_MASK_PRECISE).max())
