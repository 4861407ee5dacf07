"""Where on the image defects count."""

import math
from functools import cached_property

import cv2
import numpy as np
from msgspec import Struct

from tfdefect.core.defects import Defect, Mask
from tfdefect.core.errors import TfdefectError
from tfdefect.core.geometry import enclosing, overlap
from tfdefect.inspection.rules.polygons import Polygon, crosses_itself, inside

Window = tuple[slice, slice]
"""Rows and columns of the image."""
BAND = 256
"""How many rows are worked on at once, where a whole frame must be."""
LARGEST_AT_ONCE = 1 << 26
"""Polygons to inspect that span more pixels than this are checked only against each image's size."""
NOTHING_LEFT = "The regions leave nothing to inspect, so every part would pass"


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


class Regions(Struct, frozen=True, dict=True, forbid_unknown_fields=True, omit_defaults=True):
    inspect: list[Polygon] = []
    ignore: list[Polygon] = []
    inspect_mask: Stencil | None = None
    ignore_mask: Stencil | None = None

    def __post_init__(self) -> None:
        for polygon in self.inspect + self.ignore:
            if cv2.contourArea(cv2.convexHull(np.array(polygon, np.float32))) <= 1:
                raise ValueError(f"The polygon {polygon} covers no more than a pixel; give its corners in pixels")
            if crosses_itself(polygon):
                raise ValueError(
                    f"The edges of the polygon that starts at {list(polygon[0])} cross, like a bow tie's. "
                    "Give its corners in their order around it"
                )
        if self.inspect_mask is not None and not self.inspect_mask.mask.area:
            raise ValueError("inspect_mask is all black, so nothing would be inspected")
        if (size := self._greatest_size()) and not self.leave_anything(*size):
            raise ValueError(NOTHING_LEFT)

    def _greatest_size(self) -> tuple[int, int] | None:
        """The width and height beyond which nothing is inspected, if the regions tell."""
        sizes = {stencil.size[::-1] for stencil in (self.inspect_mask, self.ignore_mask) if stencil}
        if len(sizes) > 1:
            raise ValueError("inspect_mask and ignore_mask differ in size")
        if self.inspect and not sizes:
            width, height = (max(math.ceil(edge), 0) for edge in np.concatenate(self.inspect).max(0))
            return (width, height) if max(width, BAND) * max(height, BAND) <= LARGEST_AT_ONCE else None
        return next(iter(sizes), None)

    @cached_property
    def _usable_sizes(self) -> set[tuple[int, int]]:
        return set()

    def leave_anything(self, width: int, height: int) -> bool:
        """Whether more of such a frame counts than a line of pixels, which corners one short of its edge leave."""
        for top in () if (width, height) in self._usable_sizes else range(0, height, BAND):
            counted = self._counted((slice(top, min(top + BAND + 1, height)), slice(0, width)))
            if (counted[:-1, :-1] & counted[:-1, 1:] & counted[1:, :-1] & counted[1:, 1:]).any():
                self._usable_sizes.add((width, height))
                break
        return (width, height) in self._usable_sizes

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
        if not self.leave_anything(width, height):
            raise TfdefectError(f"The image is {width}×{height}. {NOTHING_LEFT}.")

    def touch(self, defect: Defect) -> bool:
        """Whether any pixel of the defect is inspected and not ignored."""
        if defect.box is None or not self:
            return True
        mask = defect.mask if defect.mask is not None and defect.mask.area else None
        left, top, right, bottom = mask.box if mask else defect.box
        counted = self._counted((slice(int(top), math.ceil(bottom)), slice(int(left), math.ceil(right))))
        return bool((counted & mask.pixels if mask else counted).any())

    def _counted(self, window: Window) -> np.ndarray:
        counted = ~_covered(self.ignore, self.ignore_mask, window)
        if self.inspect or self.inspect_mask:
            counted &= _covered(self.inspect, self.inspect_mask, window)
        return counted


def _covered(polygons: list[Polygon], stencil: Stencil | None, window: Window) -> np.ndarray:
    """The window's pixels that are in the stencil, or whose centres lie in a polygon."""
    rows, columns = window
    covered = np.zeros((rows.stop - rows.start, columns.stop - columns.start), bool)
    for polygon in polygons:
        covered |= inside(polygon, rows, columns)
    return covered | stencil.pixels[window] if stencil else covered
