"""The one way in which a picture is resized, for networks and for people."""

import math

import cv2
import numpy as np


def stretch(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize so that every pixel counts, as with INTER_AREA, which is several times slower at odd ratios.

    Bilinear resizing averages exactly when it halves, and misses no pixel when it shrinks by up to a half more.
    """
    while pixels.shape[:2] != (height, width):
        size = _next_length(pixels.shape[1], width), _next_length(pixels.shape[0], height)
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR).reshape(size[1], size[0], -1)
    return pixels


def _next_length(length: int, target: int) -> int:
    if length <= 1.5 * target:
        return target
    if length % 2 == 0 and length >= 2 * target:
        return length // 2
    return target * 2 ** math.ceil(math.log2(length / (1.5 * target)))
