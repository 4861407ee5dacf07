"""A defect, whether a person labelled it or a network found it."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

Box = tuple[float, float, float, float]
"""Left, top, right and bottom in pixel-edge coordinates: the pixel at row 0, column 0 is (0, 0, 1, 1)."""
UNKNOWN = "unknown"
"""The label of a defect that is unlike all that the model was shown."""


@dataclass(frozen=True, slots=True)
class Mask:
    """A set of pixels, kept compressed within its bounding box so that its cost does not depend on the image."""

    x: int
    y: int
    width: int
    height: int
    area: int
    packed: bytes

    @classmethod
    def of(cls, pixels: np.ndarray, x: int = 0, y: int = 0) -> "Mask":
        """The true pixels of a 2-D array whose top left corner lies at (x, y) in the image."""
        solid = np.ascontiguousarray(pixels, bool)
        left, top, width, height = cv2.boundingRect(solid.view(np.uint8)) if solid.size else (0, 0, 0, 0)
        crop = solid[top : top + height, left : left + width]
        packed = zlib.compress(np.packbits(crop).tobytes(), 1)
        return cls(x + left, y + top, width, height, int(np.count_nonzero(crop)), packed)

    @property
    def pixels(self) -> np.ndarray:
        """Booleans of shape [height, width]."""
        bits = np.unpackbits(np.frombuffer(zlib.decompress(self.packed), np.uint8), count=self.width * self.height)
        return bits.view(bool).reshape(self.height, self.width)

    @property
    def box(self) -> Box:
        return self.x, self.y, self.x + self.width, self.y + self.height

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of the image that `pixels` covers."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def within(self, box: Box) -> np.ndarray:
        """The part of `pixels` that a box covers."""
        left, top, right, bottom = (max(int(edge), 0) for edge in np.subtract(box, (self.x, self.y) * 2))
        return self.pixels[top:bottom, left:right]


@dataclass(frozen=True, slots=True)
class Defect:
    """A class alone, a class with a box, or a class with a box and a mask, in the image's own pixels."""

    label: str
    box: Box | None = None
    mask: Mask | None = None
    score: float = 1.0
    instance: int | None = None
    """Candidates of one class with the same number are reports of one defect."""
    rough: bool = False
    """Placed by a coarse map alone, so that it may be several defects, of any size."""
    spot: int = 0
    """Candidates of one class with the same number above 0 lie on one stretch of evidence, so may be one defect."""


def union(masks: Sequence[Mask]) -> Mask:
    masks = [mask for mask in masks if mask.area] or masks[:1]
    if len(masks) == 1:
        return masks[0]
    boxes = np.array([mask.box for mask in masks], int)
    (left, top), (right, bottom) = boxes[:, :2].min(0).tolist(), boxes[:, 2:].max(0).tolist()
    canvas = np.zeros((bottom - top, right - left), bool)
    for mask in masks:
        canvas[mask.y - top :, mask.x - left :][: mask.height, : mask.width] |= mask.pixels
    return Mask.of(canvas, left, top)


def class_map(defects: Iterable[Defect], classes: Sequence[str], height: int, width: int) -> np.ndarray:
    """Paint masks into uint8 [height, width]: 0 is the background, and class i is i + 1. Later masks lie on top."""
    canvas = np.zeros((height, width), np.uint8)
    for defect in defects:
        if defect.mask is not None and defect.label in classes:
            canvas[defect.mask.window][defect.mask.pixels] = classes.index(defect.label) + 1
    return canvas


def _box_areas(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The area that each pair shares, and the areas of its two boxes."""
    a, b = first.T[:, :, None], second.T[:, None, :]
    width = (np.minimum(a[2], b[2]) - np.maximum(a[0], b[0])).clip(min=0)
    height = (np.minimum(a[3], b[3]) - np.maximum(a[1], b[1])).clip(min=0)
    return width * height, (a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1])


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, [m, n], of boxes [m, 4] and [n, 4]."""
    shared, one, other = _box_areas(first, second)
    return shared / np.maximum(one + other - shared, 1e-9)


def box_nesting(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How much of the smaller box lies within the other, [m, n]."""
    shared, one, other = _box_areas(first, second)
    return shared / np.maximum(np.minimum(one, other), 1e-9)


def runs(flags: np.ndarray, offset: int = 0) -> list[tuple[int, int]]:
    """The start and stop of each stretch of true values."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    edges = ((padded[1:] != padded[:-1]).nonzero()[0] + offset).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
