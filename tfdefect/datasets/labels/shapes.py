"""Turning the shapes of any label format into defects, with the same checks for all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from tfdefect.core.defects import Box, Defect, Mask, runs

DEFAULT_CLASS = "defect"
SLACK = 1.5
"""Pixels by which a shape may pass the image's edge without a warning, as tools round and count differently."""


class LabelError(Exception):
    """A label that would be wrong or lost. The text continues a sentence that begins with the file's name."""

    def __init__(self, text: str, kind: str = "bad label") -> None:
        super().__init__(text)
        self.kind = kind


class TurnedBox(Defect):
    """A rotated box. It has its outline as a mask, which is kept only if other defects have outlines."""


@dataclass
class Labels:
    """The labels of one image, which a reader adds shape by shape."""

    width: int
    height: int
    line_width: int = 5
    turned: bool = False
    """Whether an EXIF tag turned the image by a quarter."""
    upright: bool = False
    """Whether shapes are known to lie on the turned image, even where their file states the stored size."""
    defects: list[Defect] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    """Classes of the whole image, which count if no shape marks a defect."""
    ignore: Mask | None = None
    warnings: list[tuple[str, str]] = field(default_factory=list)
    left_out: str = ""
    """Why the person who labelled the image set it aside, if they did."""

    def expect_size(self, width: Any, height: Any, of_pixels: bool = False) -> None:
        """Check the size that a label file states. Tools write 0 or nothing when they do not know it."""
        stated = round(float(width or 0)), round(float(height or 0))
        if all(stated) and stated != (self.width, self.height):
            cause = "Label the image at its present size."
            if self.turned and stated == (self.height, self.width):
                if self.upright and not of_pixels:
                    return
                cause = (
                    "The image has an EXIF rotation. If the tool showed it turned, add --label-frame upright; "
                    "if it showed the pixels as stored, --label-frame stored. `check --sheet` shows which is right."
                )
            raise LabelError(
                f"is for {stated[0]}×{stated[1]} pixels, but its image has {self.width}×{self.height}. {cause}",
                "size mismatch",
            )

    def add(self, label: Any, box: Box | None = None, mask: Mask | None = None) -> None:
        name = "" if label is None else str(label).replace("\0", "").strip()
        if not name:
            raise LabelError("has a shape with no class name.")
        if mask is not None and not mask.area:
            raise LabelError(f"has a shape of {name!r} that covers no pixel of the image.", "outside the image")
        self.defects.append(Defect(name, box if mask is None else mask.box, mask))

    def add_box(self, label: Any, corners: Sequence[Any], degrees: Any = 0, about: np.ndarray | None = None) -> None:
        """A box, perhaps turned clockwise about a point, by default its centre."""
        if not float(degrees or 0) % 360:
            self.add(label, self.box(corners))
            return
        points = turned_corners(list(map(float, corners)), float(degrees), about)
        self.add(label, self.box([*points.min(0), *points.max(0)]))
        self.defects[-1] = TurnedBox(self.defects[-1].label, self.defects[-1].box, self.covered(points))

    def box(self, corners: Sequence[Any]) -> Box:
        """A box from any two opposite corners. One thinner than a pixel is widened, never dropped."""
        x1, y1, x2, y2 = map(float, corners)
        if not math.isfinite(x1 + y1 + x2 + y2):
            raise LabelError("has a coordinate that is not a finite number.")
        (left, right), (top, bottom) = sorted((x1, x2)), sorted((y1, y2))
        self._check_inside(left, top, right, bottom)
        left, top = min(max(left, 0), self.width - 1), min(max(top, 0), self.height - 1)
        right, bottom = min(max(right, left + 1), self.width), min(max(bottom, top + 1), self.height)
        return float(left), float(top), float(right), float(bottom)

    def covered(self, points: Any) -> Mask:
        """The pixels inside an outline, as COCO fills it. One too thin to cover any gives those that it touches."""
        from faster_coco_eval.core import mask as coco

        _, canvas, origin = self._canvas(points, 1)
        exact = np.asarray(points, float).reshape(-1, 2) - origin
        if len(exact) > 2 and np.abs(exact).max() < 4 * (self.width + self.height):
            mask = Mask.of(coco.decode(coco.frPyObjects([exact.ravel().tolist()], *canvas.shape))[..., 0], *origin)
            if mask.area:
                return mask
        return self.polygon(points)

    def polygon(self, points: Any) -> Mask:
        """The pixels inside an outline or on it, as LabelMe fills it."""
        corners, canvas, origin = self._canvas(points, 0)
        return Mask.of(cv2.fillPoly(canvas, [corners], 1), *origin)

    def line(self, points: Any) -> Mask:
        """A line through the points, or a dot if there is one."""
        corners, canvas, origin = self._canvas(points, self.line_width)
        path = np.concatenate([corners, corners[-1:]])
        return Mask.of(cv2.polylines(canvas, [path], False, 1, self.line_width), *origin)

    def circle(self, centre: Any, rim: Any) -> Mask:
        radius = round(min(math.dist(centre, rim), self.width + self.height))
        corners, canvas, origin = self._canvas([centre], radius)
        return Mask.of(cv2.circle(canvas, corners[0].tolist(), radius, 1, cv2.FILLED), *origin)

    def patch(self, pixels: np.ndarray, x: int, y: int) -> Mask:
        """A piece of mask whose top left corner lies at (x, y)."""
        self._check_inside(x, y, x + pixels.shape[1], y + pixels.shape[0])
        return Mask.of(pixels[max(-y, 0) : self.height - y, max(-x, 0) : self.width - x], max(x, 0), max(y, 0))

    def _canvas(self, points: Any, margin: int) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
        """Whole-pixel points on a canvas just large enough for them, and that canvas's place in the image."""
        exact = np.asarray(points, float).reshape(-1, 2)
        if not exact.size or not (np.abs(exact) < 1e6).all():
            raise LabelError("has a shape with no points, or with a coordinate that no image has.")
        self._check_inside(*exact.min(0), *exact.max(0))
        corners, last = np.round(exact).astype(np.int32), [self.width - 1, self.height - 1]
        corners -= (corners.min(0) - last).clip(min=0).astype(np.int32)  # a shape that lies along the far edge
        low, high = (corners.min(0) - margin).clip(0, last), (corners.max(0) + margin).clip(0, last)
        canvas = np.zeros((high - low + 1)[::-1], np.uint8)
        return (corners - low).astype(np.int32), canvas, (int(low[0]), int(low[1]))

    def _check_inside(self, left: float, top: float, right: float, bottom: float) -> None:
        if min(left, top) < -SLACK or right > self.width + SLACK or bottom > self.height + SLACK:
            shape = f"has a shape at ({left:g}, {top:g}, {right:g}, {bottom:g})"
            image = f"outside the {self.width}×{self.height} image"
            if right <= 0 or bottom <= 0 or left >= self.width or top >= self.height:
                raise LabelError(f"{shape}, wholly {image}.", "outside the image")
            self.warnings.append(("partly outside the image", f"{shape}, partly {image}; it is cut at the edge."))


def turned_corners(corners: Sequence[float], degrees: float, about: np.ndarray | None = None) -> np.ndarray:
    left, top, right, bottom = corners
    points = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    return _turned(points, degrees, points.mean(0) if about is None else about)


def ellipse(centre: Any, radii: Any, degrees: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    return _turned(np.column_stack([np.cos(angles), np.sin(angles)]) * radii + centre, degrees, np.asarray(centre))


def _turned(points: np.ndarray, degrees: float, about: np.ndarray) -> np.ndarray:
    """Clockwise on the screen."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return ((points - about) @ np.array([[cos, sin], [-sin, cos]]) + about).round(6)


def regions(mask: Mask) -> list[Mask]:
    """The 8-connected parts of a mask."""
    pixels, parts = mask.pixels, []
    for top, bottom in runs(pixels.max(1, initial=False)):  # numbering a whole scan would take four bytes a pixel
        _, numbers, statistics, _ = cv2.connectedComponentsWithStats(pixels[top:bottom].view(np.uint8), connectivity=8)
        parts += [
            Mask.of(numbers[y : y + height, x : x + width] == number, mask.x + x, mask.y + top + y)
            for number, (x, y, width, height, _) in enumerate(statistics[1:].tolist(), 1)
        ]
    return parts


def filled(box: Box) -> Mask:
    left, top, right, bottom = (math.floor(edge + 0.5) for edge in box)
    return Mask.of(np.ones((bottom - top, right - left), bool), left, top)
