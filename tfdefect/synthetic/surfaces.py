"""Drawing made-up parts: a textured surface under uneven light, and the defects on it."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from tfdefect.core.defects import Defect, Mask

Stamp = tuple[np.ndarray, np.ndarray]
"""How far each pixel of a patch belongs to the defect (0 to 1), and the relative change in its brightness."""
METAL, RUST = np.array([[0.95, 1.0, 1.06], [0.45, 0.95, 1.5]], np.float32)
"""In RGB: the surface's tint, and how much of each colour a stain absorbs."""


def noise(rng: Generator, shape: Sequence[int], tall: float = 1, wide: float = 1) -> np.ndarray:
    """Smooth noise of about unit variance, whose grains are so many pixels tall and wide."""
    height, width = shape
    coarse = rng.standard_normal((int(height / tall) + 2, int(width / wide) + 2), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def brushed(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    height, width = shape
    slope = rng.uniform(-0.08, 0.08)
    spare = int(abs(slope) * width) + 1
    larger = (height + spare, width)
    grain = 0.04 * noise(rng, larger, 1, 40) + 0.025 * noise(rng, larger, 1, 7) + 0.02 * noise(rng, larger, 5, 120)
    shear = np.array([[1, 0, 0], [slope, 1, -spare if slope > 0 else 0]], np.float32)
    return cv2.warpAffine(grain, shear, (width, height), borderMode=cv2.BORDER_REFLECT)


def blasted(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    return 0.04 * noise(rng, shape, 1.5, 1.5) + 0.02 * noise(rng, shape, 4, 4) + 0.012 * noise(rng, shape, 16, 16)


def woven(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    rows, columns = np.indices(shape, np.float32, sparse=True)
    weft, warp = (np.sin(1.1 * axis + 0.6 * noise(rng, shape, 30, 30)) for axis in (rows, columns))
    return 0.1 * weft * warp + 0.025 * noise(rng, shape, 2, 50) + 0.025 * noise(rng, shape, 50, 2)


def board(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    """A circuit board, whose tracks, drilled pads and lettering are as stark as any defect, and of their sizes."""
    copper, print_ = np.zeros((2, *shape), np.uint8)
    for _ in range(max(shape[0] * shape[1] // 3500, 1)):
        headings = np.pi / 4 * np.cumsum([rng.integers(8), *rng.choice([-1, 1], 3)])
        steps = np.stack([np.cos(headings), np.sin(headings)], 1) * rng.uniform(8, 70, (4, 1))
        points = (rng.integers(shape[::-1]) + steps.cumsum(0)).astype(np.int32)
        cv2.polylines(copper, [points], False, 160, int(rng.integers(2, 6)), cv2.LINE_AA)
        for point in points[[0, -1]].tolist():
            cv2.circle(copper, point, radius := int(rng.integers(4, 10)), 255, -1, cv2.LINE_AA)
            cv2.circle(copper, point, radius // 2, 0, -1, cv2.LINE_AA)
        if rng.random() < 0.3:
            name = f"{rng.choice(list('CDRU'))}{rng.integers(100)}"
            cv2.putText(print_, name, points[1].tolist(), cv2.FONT_HERSHEY_SIMPLEX, 0.4, 255, 1, cv2.LINE_AA)
    return np.maximum(copper, print_).astype(np.float32) / 400 - 0.25 + 0.02 * noise(rng, shape, 2, 2)


def _stroke(rng: Generator, length: float, thickness: int, bend: float, jitter: float) -> np.ndarray:
    """An anti-aliased line that turns by `bend` radians from end to end, and by `jitter` at each step."""
    steps = max(int(length / 4), 3)
    heading = rng.uniform(0, np.pi) + np.linspace(0, bend, steps) + rng.normal(0, jitter, steps)
    points = np.cumsum(np.stack([np.cos(heading), np.sin(heading)], 1) * length / steps, 0)
    points += thickness + 3 - points.min(0)
    canvas = np.zeros((points.max(0)[::-1] + thickness + 4).astype(int), np.uint8)
    cv2.polylines(canvas, [(points * 16).astype(np.int32)], False, 255, thickness, cv2.LINE_AA, shift=4)
    return canvas.astype(np.float32) / 255


def _blob(rng: Generator, diameter: float, roughness: float, softness: float) -> np.ndarray:
    reach = int(diameter) + 3
    rows, columns = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    stretch = rng.uniform(0.8, 1.25)
    radius = np.hypot(rows * stretch, columns / stretch) / (diameter / 2)
    radius *= np.exp(roughness * noise(rng, radius.shape, diameter / 3 + 1, diameter / 3 + 1).clip(-2, 2))
    return np.clip(0.5 + (1 - radius) / softness, 0, 1).astype(np.float32)


def scratch(rng: Generator, size: float) -> Stamp:
    """A bright groove, with a shadow along one side."""
    line = _stroke(rng, size * rng.uniform(1.3, 2.6), 2, rng.normal(0, 0.5), 0.02)
    groove = cv2.GaussianBlur(line, (0, 0), 1) ** 2
    depth = rng.uniform(0.3, 0.7) * (1 + 0.25 * noise(rng, line.shape, 6, 6))
    return line, depth * (groove - 0.4 * np.roll(groove, (2, 1), (0, 1)) * (1 - line))


def crack(rng: Generator, size: float) -> Stamp:
    """A thin, dark and jagged line."""
    line = _stroke(rng, size * rng.uniform(1.3, 2.6), 1, rng.normal(0, 0.8), 0.45)
    return np.minimum(2 * line, 1), -rng.uniform(0.4, 0.65) * line


def pit(rng: Generator, size: float) -> Stamp:
    """A dark hollow whose far wall catches the light."""
    hollow = _blob(rng, max(size * rng.uniform(0.25, 0.45), 3), 0.1, 0.45)
    shadow = hollow * np.roll(hollow, (-1, -1), (0, 1))
    return hollow, rng.uniform(0.4, 0.65) * (1.2 * (hollow - shadow) - shadow)


def stain(rng: Generator, size: float) -> Stamp:
    """A mottled patch that dried darker at its edge."""
    patch = _blob(rng, max(size * rng.uniform(0.7, 1.3), 4), 0.17, 0.3)
    mottle = 1 + 0.15 * noise(rng, patch.shape, 4, 4)
    return patch, -rng.uniform(0.13, 0.3) * (patch * mottle + 1.5 * patch * (1 - patch))


def scuff(rng: Generator, size: float) -> Stamp:
    """A patch rubbed across the grain, neither darker nor lighter than the rest."""
    patch = _blob(rng, max(size * rng.uniform(0.8, 1.3), 4), 0.12, 0.3)
    return patch, rng.uniform(0.1, 0.14) * patch * noise(rng, patch.shape, 14, 1.5)


SURFACES: dict[str, Callable[[Generator, tuple[int, int]], np.ndarray]] = {
    "brushed": brushed,
    "blasted": blasted,
    "woven": woven,
    "board": board,
}
DEFECTS: dict[str, Callable[[Generator, float], Stamp]] = {
    "scratch": scratch,
    "pit": pit,
    "stain": stain,
    "crack": crack,
    "scuff": scuff,
}


def draw_part(
    rng: Generator, shape: tuple[int, int], surface: str, labels: Sequence[str], size: float, colour: bool
) -> tuple[np.ndarray, list[Defect]]:
    """A uint8 image with a defect for each label that finds room; the first always does."""
    light = rng.uniform(0.45, 0.6) * (1 + 0.07 * noise(rng, shape, *shape) + 0.025 * noise(rng, shape, 48, 48))
    grey = light * (1 + SURFACES[surface](rng, shape))
    for _ in range(rng.poisson(min(shape[0] * shape[1] / 6000, 30))):  # Dust, which is no defect.
        row, column = rng.integers(shape)
        grey[row : row + rng.integers(1, 3), column : column + rng.integers(1, 3)] *= rng.uniform(0.7, 1.3)
    image = grey[..., None] * (METAL if colour else np.ones(1, np.float32))
    taken, defects = np.zeros(shape, bool), []
    for label in labels:
        extent, change = _trimmed(DEFECTS[label](rng, size), shape)
        top, left = rng.integers(np.subtract(shape, extent.shape) + 1)
        window = np.s_[top : top + extent.shape[0], left : left + extent.shape[1]]
        if not taken[window].any():
            taken[window] = True
            image[window] *= 1 + change[..., None] * (RUST if colour and label == "stain" else 1)
            mask = Mask.of(_largest_region(extent >= extent.max() / 2), int(left), int(top))
            defects.append(Defect(label, mask.box, mask))
    image += 0.008 * rng.standard_normal(image.shape, np.float32)
    return (255 * image).clip(0, 255).astype(np.uint8), defects


def _trimmed(stamp: Stamp, shape: tuple[int, int]) -> Stamp:
    """As much of the stamp as fits in the image, around a pixel of the defect."""
    extent, change = stamp
    solid = np.argwhere(extent >= extent.max() / 2)
    spare = np.maximum(np.subtract(extent.shape, shape), 0)
    top, left = (solid[len(solid) // 2] - np.array(shape) // 2).clip(0, spare)
    window = np.s_[top : top + shape[0], left : left + shape[1]]
    return extent[window], change[window]


def _largest_region(pixels: np.ndarray) -> np.ndarray:
    """So that a mask read by connected regions gives the same defects as the other kinds of label."""
    _, regions, statistics, _ = cv2.connectedComponentsWithStats(pixels.view(np.uint8))
    return regions == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()
