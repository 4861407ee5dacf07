"""Measures of a frame's light and detail, whole and in parts. They read few rows, but at the frame's own resolution,
since blur shows only between neighbouring pixels."""

import math
from functools import lru_cache

import cv2
import numpy as np

ROWS = 16
FAR = 6
BAND = 64
"""The thickness in pixels of the thinnest part that is measured; in a small frame, a quarter of its shorter side."""
MOST_SAMPLES = 2**22
PARTS = tuple(f"{lines} {part}" for lines in ("rows", "columns") for part in ("half", "band", "margin"))
"""A margin is a band at the frame's edge, where a rail or the end of the part may come into view."""
MEASURES = ("light", "detail across", "detail down")
_BEND = np.array([[1, -2, 1]], np.float32)
_HASH = np.random.default_rng(0).integers(2**30, size=17).astype(float)


def _grey(rows: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rows, cv2.COLOR_RGB2GRAY) if rows.shape[2] == 3 else np.ascontiguousarray(rows[:, :, 0])


def whole(pixels: np.ndarray, bits: int) -> dict[str, float]:
    """`clipped` is the share of white pixels. `detail` is how much neighbours differ, relative to the brightness,
    which sensor noise affects less; `sharpness` is that relative to pixels FAR apart, which contrast does not affect.
    """
    step = max(len(pixels) // ROWS, 1)
    rows = _grey(pixels[step // 2 :: step])
    brightness, detail, sharpness = cv2.sumElems(rows)[0] / rows.size, 0.0, 0.0
    clipped = np.count_nonzero(rows >= int(0.98 * 2**bits)) / rows.size
    if rows.shape[1] > FAR:
        here, near, far = rows[:, :-FAR], rows[:, 1 : 1 - FAR], rows[:, FAR:]
        detail = cv2.norm(here, near, cv2.NORM_L2) / math.sqrt(here.size) / (brightness + 1)
        sharpness = cv2.norm(here, near, cv2.NORM_L1) / (cv2.norm(here, far, cv2.NORM_L1) + 1) - 1 / FAR
    return {"brightness": brightness, "clipped": clipped, "sharpness": max(sharpness, 0.0), "detail": detail}


class Parts:
    """The mean of each of MEASURES in windows that slide down the rows and along the columns, for each of PARTS."""

    def __init__(self, pixels: np.ndarray, bits: int) -> None:
        height, width = pixels.shape[:2]
        step, self._edges, starts, stops, areas, self._firsts = _windows(height, width)
        above, rows, below = (_grey(pixels[y : height - 2 + y : step]) for y in range(3))
        planes = np.empty((4, *rows.shape), np.float32)
        planes[0] = rows
        cv2.filter2D(planes[0], -1, _BEND, planes[1])
        cv2.scaleAdd(planes[0], -2, cv2.add(above, below, dtype=cv2.CV_32F), planes[2])
        np.abs(planes[1:3], out=planes[1:3])
        planes[3] = rows >= int(0.98 * 2**bits)
        by_row, by_column = planes @ np.ones(width, np.float32), np.ones(len(rows), np.float32) @ planes
        totals = np.concatenate([by_row[:, :1], by_row, by_column], 1).cumsum(1, float)
        means = (totals.take(stops, 1) - totals.take(starts, 1)) / areas
        # White has no detail, and is ordinary as glare or beside a web, so only the other pixels count.
        self._means = means[:3] / np.maximum(1 - means[3], 0.3)
        self._means[:, means[3] > 0.7] = 2.0**bits
        self.weakest = np.minimum.reduceat(self._means, self._firsts, 1)
        """[MEASURES, PARTS]"""
        strongest = np.maximum.reduceat(means[:3], self._firsts, 1).take([0, 0, 0, 3, 3, 3], 1)
        self.evenness = np.minimum(self.weakest / (strongest + 1e-6), 1)
        """The weakest window over the strongest half, which depends little on the product or its exposure."""

    def place(self, measure: int, part: int) -> str:
        """Where the weakest window is."""
        first, last = [*self._firsts, None][part : part + 2]
        start, stop = self._edges[first + self._means[measure, first:last].argmin()]
        return f"{PARTS[part].split()[0]} {start} to {stop}"


@lru_cache(maxsize=64)
def _windows(height: int, width: int) -> tuple[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The step between the rows that are read; each window's extent in pixels, its ends among the running totals of
    rows and then columns, and its number of samples; and the first window of each of PARTS."""
    band = min(max(min(height, width) // 4, 8), BAND)
    step = max(band // 5, height * width // MOST_SAMPLES, 1)
    rows, groups = len(range(0, height - 2, step)), []
    for count, scale, offset, depth in (rows, step, 0, width), (width, 1, rows, rows):
        half, thin = max(int(count * 0.45), 1), min(max(band // scale, 1), count)
        inset, stride = min(thin, (count - thin) // 2), max(step // scale, 1)
        for length, starts in (
            (half, [*range(0, count - half, stride), count - half]),
            (thin, range(inset, count - thin - inset + 1, stride)),
            (thin, [0, inset // 2, count - thin - inset // 2, count - thin]),
        ):
            ends = np.add.outer(starts, [0, length])
            groups.append(np.column_stack([ends * scale, ends + offset, np.full(len(ends), length * depth)]))
    table, firsts = np.concatenate(groups), np.cumsum([0, *map(len, groups[:-1])])
    first, last, samples = table[:, 2:].T.copy()
    return step, table[:, :2].clip(max=max(height, width)), first, last, samples, firsts


def repeats(pixels: np.ndarray) -> dict[str, float]:
    """The share of rows, and of columns, that equal another exactly, as a grabber's stale buffer makes them."""
    shares = {}
    for name, lines in ("repeated rows", pixels[:, :, 0].T), ("repeated columns", pixels[:, :, 0]):
        samples = lines[:: max(len(lines) // (len(_HASH) - 1), 1)][: len(_HASH)].astype(float)
        keys = np.sort(_HASH[: len(samples)] @ (samples - samples[0]))
        # A plain line has the key 0. Those are alike by nature, and `Parts` sees them.
        shares[name] = int(np.count_nonzero(keys[1:][keys[1:] == keys[:-1]])) / len(keys)
    return shares
