"""How long a screen and a network will take on this machine, from their multiplications and a timed matrix product."""

import time
from collections.abc import Sequence
from functools import cache

import numpy as np

from tfdefect.datasets.sample import Sample
from tfdefect.inspection.frames import tile_origins
from tfdefect.models.screen.settings import ENCODERS
from tfdefect.models.settings import Recipe
from tfdefect.tasks import Task
from tfdefect.training.hardware import has_instructions

FEATURE_SHARE, HEAD_SHARE = 0.5, 0.17
"""The most of a time budget for reading features, and for training the heads."""
MOBILENET_PER_PIXEL, NETWORK_PER_PIXEL = 4200, 6000
INSPECTING_SLOWNESS = {"mobilenet-v2": 2.3, "dinov2": 1.4}
LEARNING_SLOWNESS = {"mobilenet-v2": 3.0, "dinov2": 1.8}
"""Measured with AVX2: the int8 file's time, and TensorFlow's, over that of a matrix product of as much arithmetic."""
VNNI, INSPECTING_GAIN, LEARNING_GAIN = "avx512_vnni", 3, 2
"""With these instructions the two were measured at least 3.5 and 2.5 times as fast as that."""


def inspecting_ms(recipe: Recipe, task: Task) -> float:
    """For one frame of a defective part, for which the paper's network runs too."""
    return _int8_ms(_multiplications(recipe), recipe.screen.encoder) + network_ms(recipe) * task.names_classes


def network_ms(recipe: Recipe) -> float:
    return _int8_ms(NETWORK_PER_PIXEL * recipe.input.height * recipe.input.width, "mobilenet-v2")


def frames_per_part(recipe: Recipe, samples: Sequence[Sample]) -> int:
    size, (height, width) = recipe.input, np.max([(sample.height, sample.width) for sample in samples], 0).tolist()
    tiles = len(tile_origins(height, size.height, size.overlap)) * len(tile_origins(width, size.width, size.overlap))
    return tiles if size.mode == "tiles" else 1


def _int8_ms(multiplications: float, encoder: str) -> float:
    slowness = INSPECTING_SLOWNESS[encoder] / (INSPECTING_GAIN if has_instructions(VNNI) else 1)
    return multiplications * slowness / _multiplications_per_ms()


def learning_ms(recipe: Recipe) -> float:
    slowness = LEARNING_SLOWNESS[recipe.screen.encoder] / (LEARNING_GAIN if has_instructions(VNNI) else 1)
    return _multiplications(recipe) * slowness / _multiplications_per_ms()


def _multiplications(recipe: Recipe) -> float:
    screen = recipe.screen
    pixels = screen.height * screen.width
    cells = pixels / ENCODERS[screen.encoder].cell ** 2
    transformer = screen.blocks * cells * 384 * (12 * 384 + 2 * cells)
    encoder = transformer if screen.encoder == "dinov2" else MOBILENET_PER_PIXEL * pixels
    return encoder + cells * (screen.patches * screen.dimensions + 12 * screen.heads * screen.head_width**2)


@cache
def _multiplications_per_ms() -> float:
    matrix, best = np.ones((512, 512), np.float32), np.inf
    for _ in range(20):
        start = time.perf_counter()
        matrix @ matrix
        best = min(best, time.perf_counter() - start)
    return len(matrix) ** 3 / (1000 * best)
