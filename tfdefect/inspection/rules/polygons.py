"""The polygons of a rules file, by where their edges cross horizontal lines."""

from typing import Annotated

import numpy as np
from msgspec import Meta

Coordinate = Annotated[float, Meta(ge=-1e7, le=1e7)]
Polygon = Annotated[list[tuple[Coordinate, Coordinate]], Meta(min_length=3, max_length=10_000)]
LINES, SLIP = 512, 4
"""How many lines look for a twist, and how many pixels of one a traced outline may have."""


def _crossings(polygon: Polygon, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each crossing of an edge and a line: the line's index, the x, and 1 or −1 for the edge's direction."""
    (x0, y0), (x1, y1) = np.transpose(polygon), np.roll(polygon, 1, 0).T
    line, edge = np.nonzero((y0 <= ys[:, None]) != (y1 <= ys[:, None]))
    return line, x0[edge] + (ys[line] - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge], np.sign(y1 - y0)[edge]


def inside(polygon: Polygon, rows: slice, columns: slice) -> np.ndarray:
    """Which pixels have their centres in the polygon. OpenCV's filling would add those that an edge only grazes."""
    ys, width = np.arange(rows.start, rows.stop) + 0.5, columns.stop - columns.start
    line, x, _ = _crossings(polygon, ys)
    flips = np.zeros((len(ys), width + 1), bool)
    np.logical_xor.at(flips, (line, np.ceil(x - columns.start - 0.5).clip(0, width).astype(int)), True)
    return np.logical_xor.accumulate(flips, 1)[:, :width]


def crosses_itself(polygon: Polygon) -> bool:
    """A plain outline goes round all that it encloses once, and in one direction."""
    heights = [y for _, y in polygon]
    step = (max(heights) - min(heights)) / LINES
    line, x, direction = _crossings(polygon, min(heights) + (np.arange(LINES) + 0.5) * step)
    order = np.lexsort((x, line))
    turns, areas = direction[order].cumsum()[:-1], np.diff(x[order]) * step  # 0 turns from one line to the next
    return bool(areas[turns != 0].sum() - max(areas[turns == 1].sum(), areas[turns == -1].sum()) > SLIP)
