import math

import numpy as np
import pytest
from pycocotools import mask as coco

from tfdefect.core.defects import Mask
from tfdefect.inspection.result import coco_counts
from tfdefect.inspection.rules.measure import Size


def sampled(inside, pixel, reach=150):
    """A shape that is given in millimetres, as a camera with such pixels sees it."""
    x, y = (np.arange(-reach, reach, side) + 0.3 * side for side in pixel)
    return Size(Mask.of(inside(x[None], y[:, None])), pixel)


PIXELS = [(1, 1), (0.5, 1), (1, 0.25)]


@pytest.mark.parametrize(("height", "width"), [(1, 1), (1, 40), (2, 40), (40, 3), (2, 2000), (4, 100)])
def test_bars(height, width):
    size = Size(Mask.of(np.ones((height, width))))
    assert (size.area, size.width) == (height * width, min(height, width))
    assert size.length == pytest.approx(max(height, width), abs=0.06)


@pytest.mark.parametrize("pixel", PIXELS)
@pytest.mark.parametrize("degrees", [0, 10, 22.5, 45, 70, 90])
@pytest.mark.parametrize("width", [2, 9])
def test_slanting_scratches(pixel, degrees, width):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    size = sampled(lambda x, y: (abs(x * cos + y * sin) < 100) & (abs(y * cos - x * sin) < width / 2), pixel)
    assert size.length == pytest.approx(200, rel=0.015)
    assert size.width == pytest.approx(width, abs=1)
    assert size.area == pytest.approx(200 * width, rel=0.07)


@pytest.mark.parametrize("pixel", PIXELS)
@pytest.mark.parametrize("turn", [0.25, 0.5, 0.9, 1])
@pytest.mark.parametrize(("radius", "width"), [(100, 2), (100, 12), (30, 4)])
def test_arcs_are_measured_along_the_curve(pixel, turn, radius, width):
    size = sampled(
        lambda x, y: (abs(np.hypot(x, y) - radius) < width / 2) & (abs(np.arctan2(y, x)) <= turn * np.pi), pixel
    )
    assert size.length == pytest.approx(2 * np.pi * radius * turn, rel=0.05)
    assert size.width == pytest.approx(width, abs=1)


@pytest.mark.parametrize("pixel", PIXELS)
def test_discs_and_corners(pixel):
    disc = sampled(lambda x, y: np.hypot(x, y) < 20, pixel)
    assert (disc.length, disc.width) == pytest.approx((40, 40), abs=1.2)
    corner = sampled(lambda x, y: (np.minimum(x, y) > -2) & (np.minimum(x, y) < 2) & (np.maximum(x, y) < 100), pixel)
    assert corner.length == pytest.approx(200, rel=0.03)


def test_large_shapes():
    arc = sampled(lambda x, y: (abs(np.hypot(x, y) - 900) < 2.5) & (y > 0), (1, 1), 1000)
    assert (arc.length, arc.width) == (pytest.approx(900 * np.pi, rel=0.01), pytest.approx(5, abs=1))
    disc = sampled(lambda x, y: np.hypot(x, y) < 900, (1, 1), 1000)
    assert (disc.length, disc.width) == pytest.approx((1800, 1800), rel=0.01)


@pytest.mark.parametrize("seed", range(40))
def test_run_lengths_equal_those_of_pycocotools(seed):
    random = np.random.default_rng(seed)
    height, width = map(int, random.integers(1, [30, 600]))
    pixels = random.random((height, width)) < random.choice([0, 0.002, 0.5, 0.98, 1])
    expected = coco.encode(np.asfortranarray(pixels))["counts"].decode()
    assert coco_counts(Mask.of(pixels), height, width) == expected
