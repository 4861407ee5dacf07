"""A result, drawn on its image."""

from collections.abc import Sequence

import cv2
import numpy as np

from tfdefect.core.defects import Defect
from tfdefect.core.drawing import Look, class_colour, draw_heat, draw_marks, shrink, text_picture, text_size
from tfdefect.inspection.result import Result
from tfdefect.inspection.rules.measure import Size

COLOURS = {"pass": (48, 209, 88), "fail": (255, 92, 80), "review": (255, 214, 10), "error": (255, 95, 210)}
HARMLESS = 200, 206, 212


def draw_overlay(
    pixels: np.ndarray, result: Result, classes: Sequence[str], max_side: int = 4096, banner: bool = True
) -> np.ndarray:
    """uint8 RGB, with the verdict and its first reason across the top unless `banner` is false.

    A defect that counts is filled in its colour, which its place among the model's `classes` gives. One that is
    tolerated, or too weak to count, is outlined in grey.
    """
    canvas, heat = shrink(pixels, max_side), result.findings.heat if result.findings else None
    if heat is not None and result.defects:
        canvas = draw_heat(canvas, heat)
    effects = result.effects or ("fail",) * len(result.defects)
    marks = [(each, _look(each, effect, result, classes)) for each, effect in zip(result.defects, effects, strict=True)]
    strip = _banner(result, canvas) if banner else canvas[:0]
    marks.sort(key=lambda mark: (mark[1].filled, mark[0].score))
    canvas[: len(strip)] = strip
    shape = (result.findings.height, result.findings.width) if result.findings else pixels.shape[:2]
    return draw_marks(canvas, marks, shape, len(strip))


def _look(defect: Defect, effect: str, result: Result, classes: Sequence[str]) -> Look:
    text = f"{defect.label[:40]} {defect.score:.2f}"
    if result.pixel and defect.mask and defect.mask.area:
        text += f", {_short(Size(defect.mask, result.pixel).length)} mm"
    elif result.pixel and defect.box and not defect.mask:
        left, top, right, bottom = defect.box
        text += f", {_short((right - left) * result.pixel[0])} x {_short((bottom - top) * result.pixel[1])} mm"
    if effect in ("tolerated", "weak"):
        return Look(f"{text}, {effect}", HARMLESS, filled=False)
    colour = class_colour(classes.index(defect.label) if defect.label in classes else len(classes))
    return Look(f"{text}, review" if effect == "review" else text, colour)


def _short(length: float) -> str:
    return f"{float(f'{length:.3g}'):g}"


def _banner(result: Result, canvas: np.ndarray) -> np.ndarray:
    """It blends with the image, which keeps its size, so that a defect beneath it still shows."""
    (height, width), colour = canvas.shape[:2], COLOURS[result.verdict]
    text = f"{result.verdict.upper()}  {''.join(result.reasons[:1])[:200].replace('×', 'x')}".rstrip()
    picture = text_picture(text, text_size(canvas), colour)[:height, :width]
    strip = canvas[: len(picture)].copy()
    strip[:2] = colour
    strip[:, : picture.shape[1]] = cv2.addWeighted(picture, 0.85, strip[:, : picture.shape[1]], 0.15, 0)
    return strip
