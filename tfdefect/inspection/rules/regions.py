"""Where on the image defects count."""

import math
from functools import cached_property
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta, Struct

from tfdefect.core.defects import Defect, Mask
from tfdefect.core.errors import TfdefectError
from tfdefect.core.geometry import enclosing, overlap

Coordinate = Annotated[float, Meta(ge=-1e7, le=1e7)]
Polygon = Annotated[list[tuple[Coordinate, Coordinate]], Meta(min_length=3)]


class Stencil(Struct, frozen=True, dict=True):
    """A mask file's pixels, in a form that can be stored with a model."""

    size: tuple[int, int]
    """The file's height and width."""
    mask: Mask

    @cached_property
    def pixels(self) -> np.ndarray:
        canvas = np.zeros(self.size, bool)
        canvas[self.mask.window] = self.mask.pixels
        return canvas


class Regions(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    inspect: list[Polygon] = []
    ignore: list[Polygon] = []
    inspect_mask: Stencil | None = None
    ignore_mask: Stencil | None = None

    def __post_init__(self) -> None:
        for polygon in self.inspect + self.ignore:
            if cv2.contourArea(cv2.convexHull(np.array(polygon, np.float32))) <= 1:
                raise ValueError(f"The polygon {polygon} covers no more than a pixel; give its corners in pixels")
        if self.inspect_mask is not None and not self.inspect_mask.mask.area:
            raise ValueError("inspect_mask is all black, so nothing would be inspected")

    def __bool__(self) -> bool:
        return bool(self.inspect or self.ignore or self.inspect_mask or self.ignore_mask)

    def check_size(self, width: int, height: int) -> None:
        """Regions drawn for another camera would let defects through unseen."""
        for stencil in filter(None, (self.inspect_mask, self.ignore_mask)):
            if stencil.size != (height, width):
                raise TfdefectError(
                    f"The image is {width}×{height}, and the rules' mask is {stencil.size[1]}×{stencil.size[0]}."
                )
        for polygon in self.inspect:
            if not overlap(enclosing(point * 2 for point in polygon), (0, 0, width, height)):
                raise TfdefectError(f"The image is {width}×{height}, and a region to inspect lies outside it.")

    def touch(self, defect: Defect) -> bool:
        """Whether any pixel of the defect is inspected and not ignored."""
        if defect.box is None or not self:
            return True
        mask = defect.mask if defect.mask is not None and defect.mask.area else None
        left, top, right, bottom = mask.box if mask else defect.box
        window = slice(int(top), math.ceil(bottom)), slice(int(left), math.ceil(right))
        counted = ~_covered(self.ignore, self.ignore_mask, window)
        if self.inspect or self.inspect_mask:
            counted &= _covered(self.inspect, self.inspect_mask, window)
        return bool((counted & mask.pixels if mask else counted).any())


def _covered(polygons: list[Polygon], stencil: Stencil | None, window: tuple[slice, slice]) -> np.ndarray:
    """The window's pixels that are in the stencil, or whose centres lie in a polygon."""
    rows, columns = window
    centres, width = np.arange(rows.start, rows.stop) + 0.5, columns.stop - columns.start
    covered = stencil.pixels[window].copy() if stencil else np.zeros((len(centres), width), bool)
    for polygon in polygons:
        (x0, y0), (x1, y1) = np.transpose(polygon), np.roll(polygon, 1, 0).T
        row, edge = np.nonzero((y0 <= centres[:, None]) != (y1 <= centres[:, None]))
        x = x0[edge] + (centres[row] - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
        crossings = np.zeros((len(centres), width + 1), bool)
        np.logical_xor.at(crossings, (row, np.ceil(x - columns.start - 0.5).clip(0, width).astype(int)), True)
        covered |= np.logical_xor.accumulate(crossings, 1)[:, :width]
    return covered
