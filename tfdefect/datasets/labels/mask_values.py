"""What the values in one mask file mean: black and white, class numbers, grey levels or colours."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from tfdefect.core import images
from tfdefect.core.defects import Mask
from tfdefect.datasets.labels.shapes import LabelError

WHITE = 255
LARGEST_INDEX = 32
"""Grey values up to this are class numbers, beside which 255 means ignore. Larger ones are levels made to be seen."""
MOST_VALUES = 24
_BLENDED = "blends several classes, as lossy or smoothed masks do. Save it from the labelling tool as a PNG."


@dataclass(frozen=True, slots=True)
class MaskFile:
    width: int
    height: int
    layers: dict[int | str, Mask] = field(default_factory=dict)
    """By grey value, palette index or `#rrggbb`."""
    indexed: bool = False
    """Whether the file itself shows that its values are class numbers."""
    paletted: bool = False


def read_mask(path: Path, on_white: bool = False) -> MaskFile:
    stored = images.decode(path)
    pixels = images.upright(stored.pixels, stored.orientation)
    height, width = pixels.shape[:2]
    if stored.palette is not None and not on_white and _holds_indices(pixels[..., 0], stored.palette):
        layers = _layers(pixels[..., 0])
        white_only = set(layers) == {WHITE} and stored.palette[WHITE].min() == 255
        return MaskFile(width, height, layers, indexed=not white_only, paletted=not white_only)
    if stored.palette is not None:
        opacities = np.frombuffer(stored.opacities, np.uint8)
        pixels = np.column_stack([stored.palette, opacities])[pixels[..., 0]]
    pixels = _on_black(_flatten(pixels), stored.lossy) if on_white else _flatten(pixels)
    if not pixels.any():
        return MaskFile(width, height)
    grey = np.ascontiguousarray(pixels[..., 0]) if pixels.shape[2] == 1 else pixels.max(axis=2)
    if pixels.shape[2] == 3:
        colours = pixels.astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1], np.uint32)
        if not stored.lossy and not _is_soft(grey):
            return MaskFile(width, height, {f"#{key:06x}": mask for key, mask in _layers(colours).items()})
        grey = _brightness_of_one_colour(pixels, grey)
    if stored.lossy or _is_soft(grey):
        if _has_middle_plateau(grey) or (stored.lossy and grey.max() <= 127):
            raise LabelError(_BLENDED)
        peak = int(grey.max())  # smoothing or shrinking leaves a thin scratch far short of white
        return MaskFile(width, height, {WHITE: Mask.of(grey > (127 if peak > 127 else peak // 2))})
    layers = _layers(grey)
    others = [int(value) for value in layers if value != WHITE]
    return MaskFile(width, height, layers, indexed=bool(others) and max(others) <= LARGEST_INDEX)


def _holds_indices(indices: np.ndarray, palette: np.ndarray) -> bool:
    """An optimiser also writes palettes, in any order; a labelling tool puts the background first."""
    used = np.flatnonzero(cv2.calcHist([indices.astype(np.uint8, copy=False)], [0], None, [256], [0, 256]))
    black = used[~palette[used].any(axis=1)]
    drawn = palette[used[used > 0]]
    if (palette[1].any() and (palette[1] == palette[2]).all()) or len(
        np.unique(drawn[drawn.any(axis=1)], axis=0)
    ) < drawn.any(axis=1).sum():
        return False  # one colour at many opacities
    if used.tolist() == [0] and np.ptp(palette[0]) and not palette[1:].any():
        return False  # one colour all over, which is all that the palette holds
    grey = (palette == palette[:, :1]).all()
    return not (palette[0].any() and len(black)) and not (grey and (len(used) > 3 or palette[1, 0] == 1))


def _flatten(pixels: np.ndarray) -> np.ndarray:
    """uint8 grey or RGB on black. Where only the alpha channel has a shape, that is the mask."""
    if pixels.dtype.kind == "f":
        pixels = np.nan_to_num(pixels)
        if pixels.min() < 0 and pixels.max() <= 0:
            raise LabelError("is marked only with negative numbers. Mark defects with positive ones.")
        pixels = pixels.clip(0, WHITE)
        is_fraction = pixels.max() <= 1 and (pixels % 1).any()
        pixels = np.rint(pixels * (WHITE if is_fraction else 1)).astype(np.uint8)
    if pixels.dtype != np.uint8:
        shift = images.bit_depth(pixels) - 8 if pixels.max() > 255 else 0
        pixels = np.maximum(pixels >> shift, pixels > 0).astype(np.uint8)  # a small class number stays a mark
    colour = images.visible_pixels(images.Stored(pixels))
    if pixels.shape[2] in (1, 3) or pixels[..., -1].min() == pixels[..., -1].max() > 0:
        return colour
    alpha = pixels[..., -1:]
    if not alpha.any():  # an unused alpha channel, unless one flat colour lies under it
        return colour * np.uint8((colour != colour[0, 0]).any())
    opaque = alpha > alpha.max() // 2
    return colour * opaque if (colour * opaque).any() else opaque * np.uint8(WHITE)


def _on_black(pixels: np.ndarray, lossy: bool) -> np.ndarray:
    """Marks on white as marks on black. Exact colours and class numbers keep their values, and black becomes white."""
    if lossy or _is_soft(WHITE - pixels.min(axis=2)):
        return WHITE - pixels
    plain = (pixels == 0).all(axis=2, keepdims=True) | (pixels == WHITE).all(axis=2, keepdims=True)
    return np.where(plain, WHITE - pixels, pixels)


def _is_soft(grey: np.ndarray) -> bool:
    """Whether the values between black and the peak are mostly slopes, as on an edge, and not areas of their own."""
    between = (grey > 0) & (grey < WHITE)
    values = grey[between]
    if not len(values) or values.max() <= LARGEST_INDEX:
        return False
    if values.max() == grey.max():  # the peak is not white, so leave its own area out
        between &= grey < grey.max()
    summits = between & (grey == cv2.dilate(grey, np.ones((3, 3), np.uint8)))
    return bool(2 * np.count_nonzero(summits) < np.count_nonzero(between))


def _has_middle_plateau(grey: np.ndarray) -> bool:
    square = np.ones((5, 5), np.uint8)
    low, high = cv2.erode(grey, square), cv2.dilate(grey, square)
    return bool(np.count_nonzero((low > 40) & (high < 200) & (high - low < 12)) > 16)


def _brightness_of_one_colour(pixels: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """Scale a soft mask that was drawn in one colour to white."""
    inner = cv2.erode(grey, np.ones((5, 5), np.uint8)) > 48
    if inner.any():
        colours = pixels[inner].astype(int)
        if (np.abs(colours - np.median(colours, axis=0)).max(axis=1) > 80).mean() > 0.03:
            raise LabelError(_BLENDED)
    peak = np.median(grey[inner]) if inner.any() else grey.max()
    return cv2.convertScaleAbs(grey, alpha=WHITE / max(float(peak), 64))


def _layers(values: np.ndarray) -> dict[int | str, Mask]:
    used = np.unique(values[values > 0]).tolist()
    if len(used) > MOST_VALUES and max(set(used) - {WHITE}) > 2 * len(used):
        raise LabelError(f"has {len(used)} different values: it is a photo, or it {_BLENDED}")
    return {value: Mask.of(values == value) for value in used}
