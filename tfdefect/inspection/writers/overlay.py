"""A result, drawn on its image."""

from collections.abc import Sequence

import numpy as np

from tfdefect.core.drawing import draw_defects, draw_heat
from tfdefect.inspection.result import Result


def draw_overlay(pixels: np.ndarray, result: Result, classes: Sequence[str], max_side: int = 4096) -> np.ndarray:
    """uint8 RGB. `classes` are the model's, whose order gives each its colour."""
    if result.findings and result.findings.heat is not None and result.defects:
        pixels = draw_heat(pixels, result.findings.heat, max_side)
    return draw_defects(pixels, result.defects, classes, max_side, scores=True)
