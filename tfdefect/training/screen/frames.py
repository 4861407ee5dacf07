"""An image as the frames or tiles that inspection would cut, each with its labels on the screen's cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from tfdefect.artifacts.description import Input, Spec
from tfdefect.core.defects import Defect, Mask
from tfdefect.core.images import read_image
from tfdefect.datasets.sample import Sample
from tfdefect.inspection import frames
from tfdefect.models.settings import AugmentSettings
from tfdefect.tasks.outputs import Extent

FLIPS = (1, 1), (-1, -1), (1, -1), (-1, 1)
ZOOM, CONTRAST = 0.25, 0.5


@dataclass(frozen=True, slots=True)
class Frame:
    sample: Sample
    variant: int
    cover: np.ndarray | None
    """The share of each cell that each class covers, [h, w, K]. None if the labels place nothing in the frame."""
    unsure: np.ndarray | None
    """The cells that may not be taken for clean: near a defect, ignored, or all if a label has no place."""
    defective: bool


def cut_frames(
    sample: Sample, spec: Spec, grid: tuple[int, int], variant: int, augment: AugmentSettings
) -> Iterator[tuple[Frame, np.ndarray]]:
    """Variant 0 is what inspection sees. The others are flipped, cut a little closer, and of another contrast."""
    size, rng = spec.input, np.random.default_rng([variant, int(sample.digest, 16)])
    pixels = frames.conform(read_image(sample.path), size)
    down, across = FLIPS[variant % len(FLIPS) * augment.flip]
    unplaced = any(defect.box is None for defect in sample.defects)
    ignored = [Defect("", sample.ignore.box, sample.ignore)] if sample.ignore else []
    for extent in _extents(sample, size):
        if variant and not unplaced and extent[2] <= sample.width and extent[3] <= sample.height:
            extent = _closer(extent, rng)
        left, top, right, bottom = extent
        if size.tiled and (right - left, bottom - top) == (size.width, size.height):
            cut = frames.cut_tile(pixels, left, top, size)
        else:
            cut = frames.fit(pixels[top:bottom, left:right], size)
        if variant:
            cut = _contrasted(cut, (1 + CONTRAST) ** rng.uniform(-1, 1), 2**size.bits - 1)
        shares = np.zeros((*grid, len(spec.classes) + 1), np.float32)  # the last is for all that is to be ignored
        for defect in *sample.defects, *ignored:
            channel = spec.classes.index(defect.label) if defect.label in spec.classes else -1
            shares[:, :, channel] += _share(defect, extent, grid)
        shares = shares.clip(max=1)[::down, ::across]
        unsure = cv2.dilate(np.array(shares.any(2), np.uint8), np.ones((5, 5))).view(bool) | unplaced
        cover = shares[:, :, :-1] if shares[:, :, :-1].any() else None
        defective = unplaced or cover is not None
        yield Frame(sample, variant, cover, unsure if unsure.any() else None, defective), cut[::down, ::across]


def _extents(sample: Sample, size: Input) -> list[Extent]:
    if not size.tiled:
        return [(0, 0, sample.width, sample.height)]
    ys = frames.tile_origins(sample.height, size.height, size.overlap)
    xs = frames.tile_origins(sample.width, size.width, size.overlap)
    return [(x, y, x + size.width, y + size.height) for y, x in product(ys, xs)]


def _closer(extent: Extent, rng: np.random.Generator) -> Extent:
    """Each axis keeps one of its ends, since defects gather at a part's edges."""
    low, high = np.array(extent[:2]), np.array(extent[2:])
    trimmed, at_start = ((high - low) * rng.uniform(0, ZOOM, 2)).astype(int), rng.random(2) < 0.5
    (left, top), (right, bottom) = (low + trimmed * at_start).tolist(), (high - trimmed * ~at_start).tolist()
    return left, top, right, bottom


def _contrasted(pixels: np.ndarray, gain: float, white: int) -> np.ndarray:
    return (
        (pixels * np.float32(gain) + np.float32(pixels.mean() * (1 - gain) + 0.5)).clip(0, white).astype(pixels.dtype)
    )


def _share(defect: Defect, extent: Extent, grid: tuple[int, int]) -> np.ndarray | float:
    left, top, right, bottom = extent
    if defect.box is None or not (left < defect.box[2] and defect.box[0] < right):
        return 0.0
    x0, y0, x1, y1 = (
        defect.mask.box if defect.mask else (*map(int, defect.box[:2]), *np.ceil(defect.box[2:]).astype(int))
    )
    rows, columns = slice(max(int(y0), top), min(int(y1), bottom)), slice(max(int(x0), left), min(int(x1), right))
    if rows.start >= rows.stop or columns.start >= columns.stop:
        return 0.0
    canvas = np.zeros((bottom - top, right - left), np.float32)
    part = canvas[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
    part[:] = _within(defect.mask, rows, columns) if defect.mask else 1
    return cv2.resize(canvas, grid[::-1], interpolation=cv2.INTER_AREA)


def _within(mask: Mask, rows: slice, columns: slice) -> np.ndarray:
    return mask.pixels[rows.start - mask.y : rows.stop - mask.y, columns.start - mask.x : columns.stop - mask.x]
