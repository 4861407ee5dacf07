"""What every decoder gives."""

from dataclasses import dataclass

import numpy as np

MAX_PIXELS = 2**30
"""32768×32768. A larger image is refused from its header, before any pixel is decoded."""
ORIENTATION_TAG = 274
SEVERAL = "it holds several images or bands; save each as a file of its own"
TRUNCATED = "the file is truncated"


@dataclass(frozen=True, slots=True)
class Stored:
    """An image as its file holds it, which is what a mask reader needs."""

    pixels: np.ndarray
    """[height, width, channels]: grey, heights or palette indices, or RGB, and then alpha if there is one."""
    palette: np.ndarray | None = None
    """uint8 [256, 3], if the pixels are indices."""
    orientation: int = 1
    """The EXIF orientation, not yet applied."""
    lossy: bool = False
    opacities: bytes = b"\xff" * 256
    """Of each of the palette's entries."""


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError(f"it claims {width}×{height} pixels, and the limit is {MAX_PIXELS:,}")


def swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    pixels = np.atleast_3d(pixels)
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.shape[2] >= 3 else pixels
