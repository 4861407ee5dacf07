import numpy as np

from tfdefect.core.resizing import stretch
from tfdefect.inspection.frames import as_image


def test_big_endian_pixels_keep_their_values():
    native = np.random.default_rng(0).integers(0, 4096, (16, 16), np.uint16)
    assert np.array_equal(stretch(as_image(native.astype(">u2")), 8, 8), stretch(as_image(native), 8, 8))


def test_masked_heights_are_holes():
    pixels = as_image(np.ma.masked_equal(np.array([[1.5, -9999]], np.float32), -9999))
    assert type(pixels) is np.ndarray and np.array_equal(pixels.ravel(), [1.5, np.nan], equal_nan=True)
