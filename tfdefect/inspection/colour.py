"""Finds colour in a frame that a grey model is about to lose."""

from collections.abc import Mapping

import cv2
import numpy as np

from tfdefect.core.defects import UNKNOWN, Defect, Mask
from tfdefect.inspection import frames

MILD_CAST = 0.12
"""Chroma over brightness that a white balance may add: about a fifth more or less of red or blue."""
FAINT = 10.0
"""The chroma, in 8-bit levels and averaged over 6×6 pixels, up to which it may be noise."""
FRINGE = 0.1
"""The share of an edge's contrast that a lens or a Bayer filter may turn into colour."""
ROWS_AT_ONCE = 512
MOST_REGIONS = 100
_CASTS = "red cast", "blue cast"

Ranges = Mapping[str, tuple[float, float]]


def _planes(pixels: np.ndarray, bits: int) -> list[np.ndarray]:
    """Brightness, red chroma and blue chroma."""
    if bits > 8:
        pixels = cv2.convertScaleAbs(pixels, alpha=255 / (2**bits - 1))
    light, *chroma = (plane.astype(np.float32) for plane in cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)))
    return [light, *(plane - 128 for plane in chroma)]


def _cast(pixels: np.ndarray, bits: int) -> list[float]:
    light, *chroma = _planes(pixels[:: len(pixels) // 24 + 1, :: pixels.shape[1] // 24 + 1], bits)
    lit = light >= min(light.mean(), light.max(), 200)
    return [float(np.median(plane[lit] / (light[lit] + 1))) for plane in chroma]


def _strength(pixels: np.ndarray, bits: int, cast: list[float]) -> np.ndarray:
    """At half the resolution, the chroma that neither the cast nor an edge explains."""
    bands = []
    for top in range(0, len(pixels), ROWS_AT_ONCE):
        band = pixels[top : top + ROWS_AT_ONCE]
        half = frames.stretch(band, -(-len(band) // 2), -(-band.shape[1] // 2))
        light, red, blue = (cv2.blur(plane, (3, 3)) for plane in _planes(half, bits))
        # A highlight is white under any cast.
        chroma = np.minimum(cv2.magnitude(red - cast[0] * light, blue - cast[1] * light), cv2.magnitude(red, blue))
        contrast = cv2.morphologyEx(light, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
        bands.append((chroma - FRINGE * contrast).clip(0, 255).astype(np.uint8))
    return np.concatenate(bands)


def measure_colour(pixels: np.ndarray, bits: int) -> tuple[float, ...]:
    """A training image's two casts, and its strongest other colour."""
    if pixels.shape[2] == 1:
        return 0.0, 0.0, 0.0
    cast = _cast(pixels, bits)
    return *cast, float(_strength(pixels, bits, cast).max())


def colour_ranges(seen: np.ndarray, slack: float) -> dict[str, tuple[float, float]]:
    """From the rows of `measure_colour`. A recipe may have made a grey model of coloured parts."""
    low, high = seen.min(0).tolist(), seen.max(0).tolist()
    casts = {name: (low[index] - MILD_CAST, high[index] + MILD_CAST) for index, name in enumerate(_CASTS)}
    return casts | {"colour": (0.0, max(FAINT, 1.5 * slack * high[2]))}


def coloured_regions(pixels: np.ndarray, bits: int, ranges: Ranges) -> tuple[Defect, ...]:
    """Where an RGB frame has more colour than the training images had, the largest region first."""
    cast = [
        min(max(own, ranges[name][0]), ranges[name][1]) for name, own in zip(_CASTS, _cast(pixels, bits), strict=True)
    ]
    coloured = _strength(pixels, bits, cast) > ranges["colour"][1]
    if not coloured.any():
        return ()
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(coloured.view(np.uint8))
    if count > MOST_REGIONS:
        labels, boxes = coloured.view(np.uint8), np.array([[0] * 5, [*cv2.boundingRect(coloured.view(np.uint8)), 0]])
    masks = []
    for label, (x, y, width, height, _) in enumerate(boxes[1:].tolist(), 1):
        solid = (labels[y : y + height, x : x + width] == label).repeat(2, 0).repeat(2, 1)
        masks.append(Mask.of(solid[: len(pixels) - 2 * y, : pixels.shape[1] - 2 * x], 2 * x, 2 * y))
    return tuple(Defect(UNKNOWN, mask.box, mask) for mask in sorted(masks, key=lambda mask: -mask.area))
