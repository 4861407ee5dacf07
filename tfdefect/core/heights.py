"""Height maps from 3D sensors: floats in any unit, with NaN where nothing was measured."""

from collections.abc import Iterable

import numpy as np

Heights = tuple[float, float]
HOLE, LOWEST, HIGHEST = 0, 1, 65535
HEADROOM = 0.25
"""The share of the training images' range that is added at each end, for deeper pits and higher bumps than theirs."""
LARGEST_HEIGHT = 1e30
"""Some sensors mark a hole with the largest float in place of NaN."""
_BAND_PIXELS = 2**20


def is_height_map(pixels: np.ndarray) -> bool:
    return pixels.dtype.kind == "f"


def span(pixels: np.ndarray) -> Heights | None:
    """The lowest and highest point, unless all is holes."""
    measured = np.isfinite(pixels)
    low, high = pixels.min(where=measured, initial=np.inf), pixels.max(where=measured, initial=-np.inf)
    return (float(low), float(high)) if low <= high else None


def height_range(spans: Iterable[Heights | None]) -> Heights | None:
    """The range that a model stores, from the spans of its training images. None if they are not height maps."""
    ends = [end for each in spans if each for end in each]
    if not ends:
        return None
    room = HEADROOM * (max(ends) - min(ends)) or 1.0
    return min(ends) - room, max(ends) + room


def to_levels(pixels: np.ndarray, heights: Heights | None) -> np.ndarray:
    """uint16 of the same shape: 0 for a hole, and 1 to 65535 across `heights`, or else across the image's own span."""
    low, high = heights or span(pixels) or (0.0, 1.0)
    scale = (HIGHEST - LOWEST) / ((high - low) or 1.0)
    levels, rows = np.empty(pixels.shape, np.uint16), max(1, _BAND_PIXELS // pixels.shape[1])
    for top in range(0, len(pixels), rows):
        band = pixels[top : top + rows].astype(np.float64)
        scaled = np.rint((band.clip(low, high) - low) * scale) + LOWEST
        levels[top : top + rows] = np.where(np.abs(band) < LARGEST_HEIGHT, scaled, HOLE)
    return levels
