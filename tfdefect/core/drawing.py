"""Pictures of defects and heat maps, for overlays, reports and contact sheets."""

import colorsys
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfdefect.core.defects import Defect, Mask
from tfdefect.core.images import to_display
from tfdefect.core.resizing import stretch

Colour = tuple[int, int, int]
Rectangle = tuple[int, int, int, int]

MOST_LABELS = 60
_PALETTE = ("ff3b30", "00c7fc", "ffd60a", "30d158", "ff5fd2", "ff9500", "9d8cff", "00e5c0", "c8f56e", "d2a679")
_SYSTEM_FONTS = (  # those with Chinese characters on Windows, macOS and Linux, then some with other alphabets
    *("msyh.ttc", "simsun.ttc", "PingFang.ttc", "Hiragino Sans GB.ttc", "STHeiti Medium.ttc"),
    *("NotoSansCJK-Regular.ttc", "NotoSansCJK-VF.ttc", "wqy-microhei.ttc", "wqy-zenhei.ttc"),
    *("DroidSansFallbackFull.ttf", "DejaVuSans.ttf", "arial.ttf"),
)


class Look(NamedTuple):
    text: str
    colour: Colour
    filled: bool = True


def class_colour(index: int) -> Colour:
    """A bright colour that depends only on the class's position."""
    if index < len(_PALETTE):
        red, green, blue = bytes.fromhex(_PALETTE[index])
    else:
        red, green, blue = (round(255 * level) for level in colorsys.hsv_to_rgb(index * 0.618 % 1, 0.6, 1))
    return red, green, blue


def draw_defects(
    pixels: np.ndarray,
    defects: Iterable[Defect],
    classes: Sequence[str],
    max_side: int | None = None,
    scores: bool = False,
) -> np.ndarray:
    """uint8 RGB with each defect outlined and named. A defect too small to see gets a ring."""
    marks = []
    for defect in sorted(defects, key=lambda defect: defect.score):
        colour = class_colour(classes.index(defect.label) if defect.label in classes else len(classes))
        marks.append((defect, Look(f"{defect.label[:40]} {defect.score:.2f}" if scores else defect.label[:40], colour)))
    return draw_marks(shrink(pixels, max_side), marks, pixels.shape[:2])


def text_size(canvas: np.ndarray) -> int:
    return int(np.clip(sum(canvas.shape[:2]) / 80, 11, 48))


def draw_marks(
    canvas: np.ndarray, marks: Iterable[tuple[Defect, Look]], shape: tuple[int, ...], reserved: int = 0
) -> np.ndarray:
    """Draw on a picture of an image of `shape`, the most important mark last. No text lies in the `reserved` rows."""
    height, width = canvas.shape[:2]
    scale = np.array([width / shape[1], height / shape[0]] * 2)
    stroke, size = 1 + max(height, width) // 700, text_size(canvas)
    tags = []
    for defect, look in marks:
        place = 0, reserved, 0, reserved
        if defect.box is not None:
            place = cover(
                np.multiply(defect.mask.box if defect.mask and defect.mask.area else defect.box, scale), width, height
            )
            place = _outline(canvas, defect.mask, place, look, stroke)
        tags.append((look.text, look.colour, place))
    tags = tags[-MOST_LABELS:]
    small = [place for _, _, place in tags if place[3] - place[1] < 5 * size]  # which a label would hide
    taken: list[Rectangle] = []
    for text, colour, (left, top, _, bottom) in reversed(tags):
        tag = text_picture(text, size, colour)[:height, :width]
        rows, columns = tag.shape[:2]
        x = max(0, min(left, width - columns))
        heights = top - rows, bottom, *range(max(top, reserved), top + 6 * rows, rows)
        spots = [(x, y, x + columns, y + rows) for y in heights if reserved <= y <= height - rows]
        if free := [spot for spot in spots if not _overlaps(spot, taken)]:
            taken.append(min(free, key=lambda spot: _overlaps(spot, small)))
            canvas[taken[-1][1] : taken[-1][3], x : x + columns] = tag
    return canvas


def draw_heat(
    pixels: np.ndarray, heat: np.ndarray, max_side: int | None = None, peak: float | None = None
) -> np.ndarray:
    """uint8 RGB, tinted where a coarse map of evidence is high compared with `peak`, or else with its own."""
    canvas = shrink(pixels, max_side)
    level = np.nan_to_num(np.asarray(heat, np.float32).reshape(heat.shape[:2]), posinf=0).clip(min=0)
    level = cv2.resize((level / max(float(peak or level.max()), 1e-9)).clip(max=1), canvas.shape[1::-1])
    colours = cv2.applyColorMap((level * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)
    return cv2.blendLinear(cv2.cvtColor(colours, cv2.COLOR_BGR2RGB), canvas, 0.55 * level, 1 - 0.55 * level)


@lru_cache(maxsize=1024)
def text_picture(text: str, size: int, background: Colour) -> np.ndarray:
    """One line of black text. Characters that no installed font has are spelled as codes, never as empty boxes."""
    font = _font(size, text.isascii())
    text = "".join(letter if _has_glyph(letter) else ascii(letter)[1:-1] for letter in text)
    picture = Image.new("RGB", (round(font.getlength(text)) + 6, round(size * 1.35)), background)
    ImageDraw.Draw(picture).text((3, size), text, "black", font, "ls")
    return np.asarray(picture)


@cache
def _font(size: int, only_ascii: bool) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in () if only_ascii else _SYSTEM_FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


@cache
def _has_glyph(letter: str) -> bool:
    if letter.isascii():
        return letter.isprintable()
    font = _font(16, False)
    if bytes(font.getmask(letter)) == bytes(font.getmask("\uffff")):
        _warn_of_missing_font()
        return False
    return True


@cache
def _warn_of_missing_font() -> None:
    logging.getLogger(__name__).warning(
        "No installed font has all the characters of the names, so pictures show their codes. "
        "For Chinese, install fonts-wqy-microhei or fonts-noto-cjk."
    )


def shrink(pixels: np.ndarray, max_side: int | None) -> np.ndarray:
    """A new uint8 RGB picture to draw on."""
    height, width = pixels.shape[:2]
    scale = min((max_side or np.inf) / max(height, width), 1)
    return to_display(stretch(pixels, max(1, round(height * scale)), max(1, round(width * scale))))


def cover(box: np.ndarray, width: int, height: int) -> Rectangle:
    """The whole pixels, at least one, that a box touches."""
    left, top = np.floor(box[:2]).clip(0, [width - 1, height - 1]).astype(int).tolist()
    right, bottom = np.ceil(box[2:]).clip([left + 1, top + 1], [width, height]).astype(int).tolist()
    return left, top, right, bottom


def _outline(canvas: np.ndarray, mask: Mask | None, place: Rectangle, look: Look, stroke: int) -> Rectangle:
    """Draw a defect, and return the area that its label should keep clear of."""
    left, top, right, bottom = place
    colour, radius = look.colour, 9 * stroke
    tiny = max(right - left, bottom - top) < 1.2 * radius
    if mask is None or not mask.area:
        cv2.rectangle(canvas, (left, top), (right - 1, bottom - 1), colour, stroke)
    else:
        size = right - left, bottom - top
        solid = cv2.resize(mask.pixels.view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_AREA) > 0
        area = canvas[top:bottom, left:right]
        if look.filled:
            area[solid] = (area[solid] * 0.75 + np.multiply(colour, 0.25)).astype(np.uint8)
        contours, _ = cv2.findContours(solid.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
        cv2.drawContours(canvas, contours, -1, colour, 1 if tiny else stroke)
    if not tiny:
        return left, top - stroke, right, bottom + stroke
    x, y = (left + right) // 2, (top + bottom) // 2
    cv2.circle(canvas, (x, y), radius, colour, stroke, cv2.LINE_AA)
    return x - radius, y - radius - stroke, x + radius, y + radius + stroke


def _overlaps(spot: Rectangle, others: list[Rectangle]) -> bool:
    return any(
        spot[0] < right and left < spot[2] and spot[1] < bottom and top < spot[3] for left, top, right, bottom in others
    )
