"""Notices a frame that is far darker, brighter or blurrier than the training images."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.images import bit_depth

ROWS = 16
"""The statistics read this many rows, at the image's own resolution, since blur shows only between neighbours."""
FAR = 6
MOST_BANDS = 8
UNBOUNDED = 1e9


class Statistics(NamedTuple):
    brightness: float
    clipped: float
    """The share of pixels that are white."""
    detail: float
    """How much neighbouring pixels differ, relative to the brightness. Sensor noise hides blur less from this."""
    sharpness: float
    """How much they differ, relative to pixels FAR apart; 0 for a smooth ramp. It does not depend on contrast."""


def statistics(pixels: np.ndarray, bits: int) -> Statistics:
    step = max(len(pixels) // ROWS, 1)
    rows = pixels[step // 2 :: step]
    rows = cv2.cvtColor(rows, cv2.COLOR_RGB2GRAY) if rows.shape[2] == 3 else np.ascontiguousarray(rows[:, :, 0])
    brightness = cv2.sumElems(rows)[0] / rows.size
    clipped = np.count_nonzero(rows >= int(0.98 * 2**bits)) / rows.size
    if rows.shape[1] <= FAR:
        return Statistics(brightness, clipped, 0.0, 0.0)
    here, near, far = rows[:, :-FAR], rows[:, 1 : 1 - FAR], rows[:, FAR:]
    detail = cv2.norm(here, near, cv2.NORM_L2) / math.sqrt(here.size) / (brightness + 1)
    sharpness = cv2.norm(here, near, cv2.NORM_L1) / (cv2.norm(here, far, cv2.NORM_L1) + 1) - 1 / FAR
    return Statistics(brightness, clipped, detail, max(sharpness, 0.0))


def fit_camera(images: Iterable[np.ndarray]) -> dict[str, tuple[float, float]]:
    """The range of each statistic over the training images, with a margin that is wider when they are few."""
    seen = np.array([statistics(pixels, bit_depth(pixels)) for pixels in images])
    if not len(seen):
        return {}
    blank = (seen[:, 0] < np.median(seen[:, 0]) / 10) | (seen[:, 1] > 0.98)
    if blank.mean() <= 0.05:  # a few black or white frames among them must not make such frames ordinary
        seen = seen[~blank]
    low, high, doubt = Statistics(*seen.min(0).tolist()), Statistics(*seen.max(0).tolist()), 1 + 5 / len(seen)
    return {
        "brightness": (low.brightness * 0.6 / doubt, (high.brightness + 1) * 1.6 * doubt),
        "clipped": (0.0, (1 + high.clipped) / 2),
        "detail": (low.detail * 0.5 / doubt, UNBOUNDED),
        "sharpness": (low.sharpness * 0.35 / doubt, UNBOUNDED),
    }


def camera_doubts(pixels: np.ndarray, spec: Spec) -> tuple[str, ...]:
    """Why the frame is unlike the training images. A long scan is read in bands, since a lamp can fail midway."""
    if not spec.camera:
        return ()
    height = len(pixels)
    bands = min(max(height // max(spec.input.largest[0] or height, spec.input.height), 1), MOST_BANDS)
    for band in range(bands):
        top, bottom = band * height // bands, (band + 1) * height // bands
        if fault := _fault(statistics(pixels[top:bottom], spec.input.bits), spec.camera):
            return (fault if bands == 1 else f"{fault}, in rows {top} to {bottom}",)
    return ()


_FAULTS = (
    ("brightness", "too dark", "overexposed"),
    ("clipped", "", "overexposed"),
    ("sharpness", "out of focus", ""),
    ("detail", "out of focus", ""),
)


def _fault(frame: Statistics, camera: dict[str, tuple[float, float]]) -> str | None:
    """The first only: a black or white frame has no detail either."""
    for name, if_low, if_high in _FAULTS:
        value, (low, high) = getattr(frame, name), camera.get(name, (0.0, UNBOUNDED))
        if value < low:
            return f"{if_low}: {name} {value:.3g} < {low:.3g}"
        if value > high:
            return f"{if_high}: {name} {value:.3g} > {high:.3g}"
    return None
