"""Random views of a labelled image, in which boxes and masks move with the pixels."""

from dataclasses import replace

import cv2
import numpy as np

from tfdefect.core.defects import Box, Defect, Mask, box_iou
from tfdefect.models.example import Example
from tfdefect.models.settings import AugmentSettings

SMALL_MASK = 1000
LEAST_VISIBLE = 0.15
"""A box of which less is left in the view, and less than a quarter of the view's side, no longer shows a defect."""


def random_transform(
    source: tuple[int, int],
    shape: tuple[int, int],
    focus: np.ndarray | None,
    settings: AugmentSettings,
    rng: np.random.Generator,
) -> np.ndarray:
    """A 2×3 matrix from an image of size `source` to a view of size `shape` that holds the point `focus`.

    Sizes are (height, width), and points (x, y) in pixel-edge coordinates.
    """
    extent, size = np.array(source[::-1], float), np.array(shape[::-1], float)
    angle = np.radians(rng.uniform(-1, 1) * settings.rotate)
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear *= (1 + settings.scale) ** rng.uniform(-1, 1)
    if settings.stretch:
        linear *= (1 + settings.stretch) ** rng.uniform(-1, 1, 2)
    if settings.flip:
        linear *= rng.choice([-1, 1], 2)
    if rng.random() < settings.transpose:
        linear = linear[::-1]
    inverse = np.linalg.inv(linear)
    # How far the view's centre can stray from the image's before it shows padding, or hides more than it must.
    room = np.abs(extent - np.abs(inverse) @ size) / 2
    if focus is None:
        offset = rng.uniform(-1.1, 1.1, 2) * room
    else:
        offset = focus + inverse @ (rng.uniform(-0.4, 0.4, 2) * size) - extent / 2
    centre = extent / 2 + offset.clip(-room, room)
    shift = size / 2 - linear @ centre + rng.uniform(-1, 1, 2) * settings.shift * size
    if focus is not None:
        landed = linear @ focus + shift
        shift += landed.clip(2, size - 2) - landed
    return np.column_stack([linear, shift])


def _corners(box: tuple, matrix: np.ndarray) -> np.ndarray:
    x0, y0, x1, y1 = box
    return np.array([[x0, y0, 1], [x1, y0, 1], [x0, y1, 1], [x1, y1, 1]]) @ matrix.T


def warp(
    pixels: np.ndarray, matrix: np.ndarray, shape: tuple[int, int], origin: tuple[int, int] = (0, 0), **border: object
) -> np.ndarray:
    """Resample `pixels`, whose corner lies at `origin`, through an edge-coordinate matrix. OpenCV's are centres."""
    linear = matrix[:, :2]
    shift = matrix[:, 2] + linear @ (np.array(origin) + 0.5) - 0.5
    return cv2.warpAffine(pixels, np.column_stack([linear, shift]), shape[::-1], **border)  # type: ignore[call-overload]


def warp_image(pixels: np.ndarray, matrix: np.ndarray, shape: tuple[int, int], mirror: bool) -> np.ndarray:
    """Outside the image lies its mirror image or, where that would show unlabelled defects, its mean colour."""
    seen = _corners((0, 0, shape[1], shape[0]), cv2.invertAffineTransform(matrix))
    limit = np.array(pixels.shape[1::-1])
    left, top = (seen.min(0) - 2).clip(0, limit - 1).astype(int)
    right, bottom = np.maximum(seen.max(0) + 3, (left + 1, top + 1)).astype(int)
    part = pixels[top:bottom, left:right]
    border = {"borderMode": cv2.BORDER_REFLECT} if mirror else {"borderValue": cv2.mean(part)}
    return warp(part, matrix, shape, (left, top), **border).reshape(*shape, -1).astype(np.float32)


def warp_mask(mask: Mask, matrix: np.ndarray, shape: tuple[int, int]) -> Mask | None:
    corners = _corners(mask.box, matrix)
    low = np.floor(corners.min(0)).clip(0).astype(int)
    high = np.minimum(np.ceil(corners.max(0)), shape[::-1]).astype(int)
    if (high <= low).any():
        return None
    cover: np.ndarray = np.pad(mask.pixels, 2).astype(np.float32)
    if (step := round(1 / np.linalg.norm(matrix[:, :2], axis=0).min())) > 1:  # or thin lines fall between samples
        cover = cv2.blur(cover, (step | 1, step | 1), borderType=cv2.BORDER_CONSTANT)
    moved = np.column_stack([matrix[:, :2], matrix[:, 2] - low])
    cover = warp(cover, moved, (high[1] - low[1], high[0] - low[0]), (mask.x - 2, mask.y - 2))
    peak = cover.max()
    return Mask.of(cover > peak / 2, int(low[0]), int(low[1])) if peak > 0.02 else None


def _exact_box(mask: Mask, matrix: np.ndarray, shape: tuple[int, int]) -> Box | None:
    """The box of a small mask to a fraction of a pixel, since rounding would cost it much of its IoU."""
    if mask.area > SMALL_MASK:
        return None
    centres = (np.argwhere(mask.pixels)[:, ::-1] + np.array([mask.x, mask.y]) + 0.5) @ matrix[:, :2].T + matrix[:, 2]
    centres, half = centres[((centres > 0) & (centres < shape[::-1])).all(1)], np.linalg.norm(matrix[:, :2], axis=1) / 2
    if not len(centres):
        return None
    (x0, y0), (x1, y1) = (centres.min(0) - half).clip(0), np.minimum(centres.max(0) + half, shape[::-1])
    return x0, y0, x1, y1


def warp_defect(defect: Defect, matrix: np.ndarray, shape: tuple[int, int]) -> Defect | None:
    if defect.mask is not None:
        mask = warp_mask(defect.mask, matrix, shape)
        return replace(defect, box=_exact_box(defect.mask, matrix, shape) or mask.box, mask=mask) if mask else None
    if defect.box is None:
        return defect
    corners, limit = _corners(defect.box, matrix), shape[::-1]
    low, high = corners.min(0), corners.max(0)
    start, end = low.clip(0, limit), high.clip(0, limit)
    left = end - start
    if ((left < LEAST_VISIBLE * (high - low)) & (left < np.array(limit) / 4)).any() or not left.all():
        return None
    return replace(defect, box=(start[0], start[1], end[0], end[1]))


def relight(view: Example, settings: AugmentSettings, white: int, rng: np.random.Generator) -> Example:
    gain = (1 + settings.brightness) ** rng.uniform(-1, 1)
    contrast = (1 + settings.contrast) ** rng.uniform(-1, 1)
    pixels = view.pixels * float(gain * contrast) + float(view.pixels.mean() * gain * (1 - contrast))
    return replace(view, pixels=pixels.clip(0, white, out=pixels))


def paste(view: Example, donor: Example) -> Example:
    """Blend the donor's defects into the view, at the view's brightness, wherever they cover no other defect."""
    pixels, defects = view.pixels.copy(), list(view.defects)
    taken = np.array([defect.box for defect in view.defects if defect.box]).reshape(-1, 4)
    for defect in donor.defects:
        if defect.box is None or box_iou(np.array([defect.box]), taken).any():
            continue
        inside = np.zeros(pixels.shape[:2], np.float32)
        if defect.mask:
            inside[defect.mask.window] = defect.mask.pixels
        else:
            x0, y0, x1, y1 = map(round, defect.box)
            inside[y0 : y1 + 1, x0 : x1 + 1] = 1
        wider = cv2.dilate(inside, np.ones((7, 7)))
        rim = wider > inside
        if rim.any():
            gain = (pixels[rim].mean(0) + 1) / (donor.pixels[rim].mean(0) + 1)
            if gain.min() > 0.5 and gain.max() < 2:  # else the surfaces are too unlike for the defect to be believable
                pixels += cv2.blur(wider, (5, 5))[..., None] * (donor.pixels * gain - pixels)
                defects.append(defect)
    return Example(pixels, defects, view.ignore)
