"""From an image as it was read to what the network takes. Training and inspection share these functions."""

import math

import cv2
import numpy as np

from tfdefect.artifacts.description import Input
from tfdefect.core.errors import TfdefectError
from tfdefect.core.heights import is_height_map, to_levels
from tfdefect.core.resizing import stretch

GREATEST_SHRINK = 3
"""A whole-image model refuses an image with a side more than this many times that of its training images."""


def conform(pixels: np.ndarray, input: Input) -> np.ndarray:
    """The image with the model's channels and depth."""
    return match_channels(match_depth(pixels, input), input)


def fit(pixels: np.ndarray, input: Input) -> np.ndarray:
    """The image conformed, and stretched to the input size."""
    pixels = match_depth(pixels, input)
    if input.channels == 1:
        pixels = match_channels(pixels, input)
    return match_channels(stretch(pixels, input.height, input.width), input)


def as_image(pixels: np.ndarray) -> np.ndarray:
    """A caller's array as [height, width, 1 or 3]."""
    if pixels.ndim == 2:
        pixels = pixels[:, :, None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size or pixels.dtype.char not in "BHfd":
        raise TfdefectError(
            f"An image must be uint8, uint16 or float heights, [height, width] or [height, width, 1 or 3]; "
            f"got {pixels.dtype} {list(pixels.shape)}."
        )
    if isinstance(pixels, np.ma.MaskedArray):
        pixels = pixels.filled(np.nan if is_height_map(pixels) else 0)
    return pixels[:, :, :3].astype(pixels.dtype.newbyteorder("="), copy=False)  # OpenCV ignores the byte order


def match_channels(pixels: np.ndarray, input: Input) -> np.ndarray:
    if pixels.shape[2] == input.channels:
        return pixels
    if input.channels == 3:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[:, :, None]


def match_depth(pixels: np.ndarray, input: Input) -> np.ndarray:
    if is_height_map(pixels):
        if input.heights is None or pixels.shape[2] > 1:
            cause = "a height map has one channel" if input.heights else "the model was not trained on height maps"
            raise TfdefectError(f"The image's pixels are floats, and {cause}. Give uint8 or uint16 pixels.")
        return to_levels(pixels, input.heights)
    white = 2**input.bits - 1
    if pixels.dtype == np.uint8:
        return pixels if input.bits == 8 else np.linspace(0, white, 256).round().astype(np.uint16)[pixels]
    peak = int(pixels.max())
    if input.bits > 8:
        return pixels if peak <= white else np.minimum(pixels, white)
    # A file does not say how many of its 16 bits the camera fills, so take the least usual depth that holds them.
    bits = next(bits for bits in (8, 10, 12, 14, 16) if peak < 2**bits)
    return cv2.convertScaleAbs(pixels, alpha=255 / (2**bits - 1)).reshape(pixels.shape)


def depth_doubts(pixels: np.ndarray, input: Input) -> tuple[str, ...]:
    """Why `match_depth` can only guess at this image's brightness, if it has to."""
    if is_height_map(pixels):
        return ()
    if input.heights:
        return ("wrong depth: the image has whole numbers, and the model's were float height maps",)
    if (pixels.dtype == np.uint8) != (input.bits == 8):
        return (f"wrong depth: the image is {8 * pixels.itemsize}-bit, and the model's were {input.bits}-bit",)
    if input.bits > 8 and np.mean(pixels[::8, ::8] > 2**input.bits - 1) > 0.01:  # a few highlights are ordinary
        return (f"wrong depth: the image has values beyond the {input.bits} bits of the model's",)
    return ()


def refuse_oversize(pixels: np.ndarray, input: Input) -> None:
    """Shrinking an image far more than in training would erase its defects, and the part would pass."""
    (height, width), (tallest, widest) = pixels.shape[:2], input.largest
    if tallest and (
        height > GREATEST_SHRINK * max(tallest, input.height) or width > GREATEST_SHRINK * max(widest, input.width)
    ):
        raise TfdefectError(
            f"The image is {width}×{height}, and the model was trained on whole images of at most {widest}×{tallest}: "
            "shrinking it could erase defects. Cut or scale it to that size, or train on images like this one."
        )


def tile_origins(length: int, tile: int, overlap: int) -> list[int]:
    """Where the fewest evenly spaced tiles start that cover `length` and share at least `overlap`."""
    steps = math.ceil((length - tile) / max(tile - overlap, 1))
    return [step * (length - tile) // steps for step in range(steps + 1)] if steps > 0 else [0]


def cut_tile(pixels: np.ndarray, x: int, y: int, input: Input) -> np.ndarray:
    """One tile with the model's channels; what lies past the image is its reflection."""
    tile = match_channels(pixels[y : y + input.height, x : x + input.width], input)
    below, beside = input.height - tile.shape[0], input.width - tile.shape[1]
    return np.pad(tile, ((0, below), (0, beside), (0, 0)), "reflect") if below or beside else tile
