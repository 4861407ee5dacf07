"""An image as the frames or tiles that inspection would cut, each with its labels on the screen's cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect, Mask
from tfdefect.core.images import read_image
from tfdefect.datasets.sample import Sample
from tfdefect.inspection import frames
from tfdefect.tasks.outputs import Extent

FLIPS = (1, 1), (-1, -1), (1, -1), (-1, 1)


@dataclass(frozen=True, slots=True)
class Frame:
    sample: Sample
    flip: int
    """An index of FLIPS; 0 is the frame as it is."""
    cover: np.ndarray | None
    """The share of each cell that each class covers, [h, w, K]. None if the labels place nothing in the frame."""
    unsure: np.ndarray | None
    """The cells that may not be taken for clean: near a defect, ignored, or all if a label has no place."""
    defective: bool


def cut_frames(sample: Sample, spec: Spec, grid: tuple[int, int], flip: int) -> Iterator[tuple[Frame, np.ndarray]]:
    size, pixels, (down, across) = spec.input, read_image(sample.path), FLIPS[flip]
    if size.tiled:
        pixels = frames.match_depth(pixels, size)
        ys = frames.tile_origins(sample.height, size.height, size.overlap)
        xs = frames.tile_origins(sample.width, size.width, size.overlap)
        cuts = (
            ((x, y, x + size.width, y + size.height), frames.cut_tile(pixels, x, y, size)) for y, x in product(ys, xs)
        )
    else:
        cuts = (each for each in [((0, 0, sample.width, sample.height), frames.fit(pixels, size))])
    unplaced = any(defect.box is None for defect in sample.defects)
    ignored = [Defect("", sample.ignore.box, sample.ignore)] if sample.ignore else []
    for extent, cut in cuts:
        shares = np.zeros((*grid, len(spec.classes) + 1), np.float32)  # the last is for all that is to be ignored
        for defect in *sample.defects, *ignored:
            channel = spec.classes.index(defect.label) if defect.label in spec.classes else -1
            shares[:, :, channel] += _share(defect, extent, grid)
        shares = shares.clip(max=1)[::down, ::across]
        unsure = cv2.dilate(shares.any(2).astype(np.uint8), np.ones((5, 5))).view(bool) | unplaced
        cover = shares[:, :, :-1] if shares[:, :, :-1].any() else None
        defective = unplaced or cover is not None
        yield Frame(sample, flip, cover, unsure if unsure.any() else None, defective), cut[::down, ::across]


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
