"""Small pictures of a case, the truth beside the prediction, zoomed in so that a tiny defect can be seen."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from tfdefect.core import drawing, images
from tfdefect.core.defects import Box, Defect, Mask, class_map
from tfdefect.core.errors import TfdefectError
from tfdefect.evaluation.metrics.confusion import class_probabilities
from tfdefect.evaluation.report.cases import Case

LEAST_VIEW = 96
"""The least side of a zoomed view, in the image's pixels."""
CONTEXT = 2.0
"""A zoomed view is this many times as large as its defect."""


class Pictures(NamedTuple):
    truth: str
    answers: list[str]
    """JPEG in base 64."""
    zoom: str
    """Which part of the image they show; empty for all of it."""


@dataclass(frozen=True, slots=True)
class _Zoom:
    left: int
    top: int
    width: int
    height: int
    size: tuple[int, int]
    """Of the picture: width and height."""

    @classmethod
    def around(cls, focus: Box | None, width: int, height: int, side: int) -> "_Zoom":
        left, top, right, bottom = focus or (0, 0, width, height)
        span = round(max(CONTEXT * (right - left), CONTEXT * (bottom - top), LEAST_VIEW))
        wide, tall = (whole if whole < 1.5 * span else span for whole in (width, height))
        x = min(max(round((left + right - wide) / 2), 0), width - wide)
        y = min(max(round((top + bottom - tall) / 2), 0), height - tall)
        scale = side / max(wide, tall)
        return cls(x, y, wide, tall, (max(round(wide * scale), 1), max(round(tall * scale), 1)))

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def resize(self, crop: np.ndarray) -> np.ndarray:
        mode = cv2.INTER_AREA if self.size[0] < self.width else cv2.INTER_LINEAR
        return np.atleast_3d(cv2.resize(crop, self.size, interpolation=mode))

    def place(self, defects: Iterable[Defect], width: int, height: int) -> list[Defect]:
        """The defects that show in the view, in the picture's pixels."""
        placed = []
        for defect in defects:
            if defect.box is not None:
                box = np.subtract(defect.box, (self.left, self.top) * 2) * self.size[0] / self.width
                left, top, right, bottom = box.clip(0, self.size * 2).tolist()
                if left < right and top < bottom:
                    placed.append(
                        Defect(
                            defect.label, (left, top, right, bottom), self._mask(defect, width, height), defect.score
                        )
                    )
        return placed

    def crop(self, heat: np.ndarray, width: int, height: int) -> np.ndarray:
        """What the view shows of a map that covers the whole image, in the picture's pixels."""
        cells = np.divide(heat.shape[1::-1], (width, height))
        step = cells * (self.width, self.height) / self.size
        start = cells * (self.left, self.top) + step / 2 - 0.5
        flags, matrix = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, np.column_stack([np.diag(step), start])
        return cv2.warpAffine(heat.astype(np.float32), matrix, self.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def _mask(self, defect: Defect, width: int, height: int) -> Mask | None:
        """When shrinking, any trace counts, so that a thin scratch stays visible."""
        if not defect.mask or not defect.mask.area:
            return None
        cover = self.resize(class_map([defect], [defect.label], height, width)[self.window] * np.uint8(255))
        solid = cover[..., 0] > (0 if self.size[0] < self.width else 127)
        return Mask.of(solid) if solid.any() else None


def draw_cases(cases: Sequence[Case], classes: list[str], side: int) -> Pictures | None:
    """Several answers about one image, all in one view. None if the image cannot be read."""
    sample = cases[0].observation.sample
    try:
        pixels = images.read_image(sample.path)
    except TfdefectError:
        return None
    height, width = pixels.shape[:2]
    coarse = all(class_probabilities(case.observation) for case in cases)  # a classifier's map shows little up close
    view = _Zoom.around(next((case.focus for case in cases if case.focus and not coarse), None), width, height, side)
    picture, answers = view.resize(pixels[view.window]), []
    truth = drawing.draw_defects(picture, view.place(sample.defects, width, height), classes)
    for case in cases:
        ground, findings = picture, case.observation.result.findings
        if findings and findings.heat is not None:
            ground = drawing.draw_heat(picture, view.crop(findings.heat, width, height), peak=findings.heat.max())
        answers.append(drawing.draw_defects(ground, view.place(case.shown, width, height), classes, scores=True))
    whole = (view.width, view.height) == (width, height)
    zoom = "" if whole else f"{view.width}×{view.height} px at ({view.left}, {view.top}) of {width}×{height}"
    return Pictures(_jpeg(truth), list(map(_jpeg, answers)), zoom)


def _jpeg(picture: np.ndarray) -> str:
    return base64.b64encode(cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 78])[1].data).decode()
