"""The one image decoder of training and prediction, so that both see the same pixels."""

import hashlib
import importlib
import logging
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import SPEC_FILE, write_bytes

MAX_PIXELS = 2**30
"""32768×32768. A larger image is refused from its header, before any pixel is decoded."""
SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp"})

_JUNK = frozenset({"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini", "__pycache__"})
_PILLOW_FORMATS = {b"\x89P": "Png", b"\xff\xd8": "Jpeg", b"BM": "Bmp", b"RI": "WebP"}
_CONVERSIONS = {"1": "L", "CMYK": "RGB", "YCbCr": "RGB"}
_ORIENTATION_TAG = 274
_BAND_PIXELS = 2**22

# A fault is reported once, as an error that names the file. The decoders' own remarks would only repeat it.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


@dataclass(frozen=True, slots=True)
class Stored:
    """An image as its file holds it, which is what a mask reader needs."""

    pixels: np.ndarray
    """[height, width, channels]: grey or palette indices, or RGB, and then alpha if there is one."""
    palette: np.ndarray | None = None
    """uint8 [256, 3], if the pixels are indices."""
    orientation: int = 1
    """The EXIF orientation, not yet applied."""
    lossy: bool = False


def read_image(path: Path | str) -> np.ndarray:
    """Upright uint8 or uint16 [height, width, 1 or 3], with the values as stored and no alpha."""
    return visible_pixels(decode(Path(path)))


def visible_pixels(stored: Stored) -> np.ndarray:
    pixels = stored.pixels if stored.palette is None else stored.palette[stored.pixels[..., 0]]
    pixels = _one_channel_if_grey(pixels[..., : 3 if pixels.shape[2] >= 3 else 1])
    return np.ascontiguousarray(upright(pixels, stored.orientation))


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def decode(path: Path) -> Stored:
    """Decode by content, whatever the suffix says."""
    try:
        if path.exists() and not path.is_file():
            raise ValueError("it is not a file")
        with path.open("rb") as file:
            magic = file.read(2)
        if magic in (b"II", b"MM"):
            return _decode_tiff(path)
        if magic not in _PILLOW_FORMATS:
            raise ValueError("it is not a PNG, JPEG, BMP, TIFF or WebP image" if magic else "the file is empty")
        return _decode_with_pillow(path, _PILLOW_FORMATS[magic])
    except Exception as error:  # on a damaged file, the decoders raise nearly every built-in type
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise TfdefectError(f"{path} cannot be read: {cause}.") from error


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError(f"it claims {width}×{height} pixels, and the limit is {MAX_PIXELS:,}")


def _decode_with_pillow(path: Path, name: str) -> Stored:
    # The plugin is called directly: Image.open would apply Pillow's lower, process-wide limit on pixels.
    open_image = getattr(importlib.import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")
    if name == "Png":  # decoding alone skips the checksums
        with open_image(path) as image:
            _check_size(*image.size)
            image.verify()
    with open_image(path) as image:
        _check_size(*image.size)
        deep_colour = image.mode in ("RGB", "RGBA") and re.search(";16[BLN]", str(image.tile))
        pixels = _load(image)
        if deep_colour:  # Pillow has checked the file, but keeps only the high bytes
            deep = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
            if deep is None:
                raise ValueError("its colours are stored in an unusual way")
            pixels = _swap_red_and_blue(deep)
        palette = None
        if image.mode == "P":
            palette = np.array([*image.getpalette(), *[0] * 768][:768], np.uint8).reshape(256, 3)
        lossy = name == "Jpeg" or (name == "WebP" and b"VP8L" not in path.read_bytes())
        return Stored(pixels, palette, image.getexif().get(_ORIENTATION_TAG, 1), lossy)


def _load(image: Image.Image) -> np.ndarray:
    """Decode with as few copies as can be, since a scan may fill much of the memory."""
    if image.mode == "I":
        raise ValueError("its pixels are signed or have 32 bits; save it with 8 or 16 unsigned bits")
    depth = np.uint16 if image.mode[0] == "I" else np.uint8
    if image.format == "PNG" or (image.format == "TIFF" and image.getexif().get(_ORIENTATION_TAG, 1) == 1):
        if image.mode in ("L", "I;16"):  # straight into the array
            pixels = np.zeros((image.height, image.width, 1), depth)
            target = image.im = Image.frombuffer(image.mode, image.size, pixels, "raw", image.mode, 0, 1).im
            image.load()
            if image.im is target:
                return pixels
        else:  # Pillow applies its own limit to a TIFF when it allocates
            image.im = Image.new(image.mode, image.size).im
    image.load()
    if image.mode in _CONVERSIONS:
        image = image.convert(_CONVERSIONS[image.mode])
    width, height = image.size
    pixels, rows = np.empty((height, width, len(image.getbands())), depth), max(1, _BAND_PIXELS // width)
    for top in range(0, height, rows):
        band = image if rows >= height else image.crop((0, top, width, min(top + rows, height)))
        pixels[top : top + rows] = np.atleast_3d(np.asarray(band))
    return pixels


def _swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    pixels = np.atleast_3d(pixels)
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.shape[2] >= 3 else pixels


def _decode_tiff(path: Path) -> Stored:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        if not tiff.pages:
            raise ValueError("the file is truncated")
        page = tiff.pages.first
        _check_size(page.imagewidth, page.imagelength)
        if (
            page.samplesperpixel > 4
            or page.imagedepth > 1
            or any(other.shape == page.shape for other in tiff.pages[1:2])
        ):
            raise ValueError("it holds several images or bands; save each as a file of its own")
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > path.stat().st_size:
            raise ValueError("the file is truncated")
        if page.dtype is None or page.dtype.kind not in "bui":
            raise ValueError("its pixels are not whole numbers; save it with 8 or 16 bits")
        kind, orientation = page.photometric, int(page.tags.valueof(_ORIENTATION_TAG, 1))
        if page.compression not in (1, 8, 32773, 32946) or page.bitspersample not in (1, 8, 16, 32) or kind > 3:
            # LZW, JPEG, fax, CMYK and packed 12-bit files, for which tifffile would need another package.
            return replace(_decode_with_pillow(path, "Tiff"), lossy=page.compression in (6, 7))
        palette = None
        pixels = page.asarray(buffersize=2**23, maxworkers=2)
        pixels = np.moveaxis(pixels, 0, 2) if page.axes == "SYX" else np.atleast_3d(pixels)
        if kind == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            palette = (page.colormap.T[:256] >> 8).astype(np.uint8)
    if pixels.dtype == bool:
        pixels = pixels.astype(np.uint8) * np.uint8(255)
    if pixels.dtype not in (np.uint8, np.uint16):
        if pixels.min() < 0 or pixels.max() > 65535:
            raise ValueError("its values lie outside 0 to 65535; save it with 8 or 16 unsigned bits")
        pixels = pixels.astype(np.uint16)
    if kind == tifffile.PHOTOMETRIC.MINISWHITE:
        np.invert(pixels, out=pixels)
    return Stored(pixels, palette, orientation)


def _one_channel_if_grey(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] == 3:
        rows = max(1, 2**16 // pixels.shape[1])
        for band in (pixels[top : top + rows] for top in range(0, len(pixels), rows)):
            if not (np.array_equal(band[..., 0], band[..., 1]) and np.array_equal(band[..., 0], band[..., 2])):
                return pixels
    return pixels[..., :1]


def digest(pixels: np.ndarray) -> str:
    """Sixteen hex digits that depend on the pixels alone, not on the file that held them."""
    pixels = np.ascontiguousarray(_one_channel_if_grey(np.atleast_3d(pixels)))
    hasher = hashlib.sha256(repr(pixels.shape).encode())
    hasher.update(pixels.data)
    return hasher.hexdigest()[:16]


def walk(folder: Path) -> Iterator[Path]:
    """Every file under a folder, in order, without hidden files, system litter and tfdefect's own runs."""
    above = {str(folder): frozenset({os.path.realpath(folder)})}

    def refuse(error: OSError) -> None:
        raise TfdefectError(f"{error.filename} cannot be listed: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        ancestors, kept = above.pop(parent), []
        for name in sorted(filter(_is_wanted, folders)):
            child = os.path.join(parent, name)
            real = os.path.realpath(child)
            if real not in ancestors and not os.path.exists(os.path.join(child, SPEC_FILE)):
                above[child] = ancestors | {real}
                kept.append(name)
        folders[:] = kept
        base = Path(parent)
        yield from (base / name for name in sorted(filter(_is_wanted, names)))


def _is_wanted(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in _JUNK


def find_images(paths: Iterable[Path | str]) -> list[Path]:
    """The images under each folder, and each other path as it is, so that a bad one gets its own error."""
    found: list[Path] = []
    for path in map(Path, paths):
        found += [file for file in walk(path) if file.suffix.lower() in SUFFIXES] if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def write_image(path: Path, pixels: np.ndarray) -> None:
    """Write RGB or grey pixels in the format that the suffix names."""
    if path.suffix.lower() not in SUFFIXES - {".jfif"}:
        raise TfdefectError(f"{path} cannot be written: end its name in .png or .jpg.")
    done, encoded = cv2.imencode(path.suffix, _swap_red_and_blue(pixels))
    if not done:
        raise TfdefectError(f"{path} cannot be written: the picture does not fit that format. Use .png.")
    write_bytes(path, encoded.tobytes())


def bit_depth(pixels: np.ndarray) -> int:
    """8 for uint8; for uint16, the bits that the largest value needs, and at least 9."""
    return 8 if pixels.dtype == np.uint8 else max(9, int(pixels.max()).bit_length())


def to_display(pixels: np.ndarray) -> np.ndarray:
    """A new uint8 RGB array, with deep images scaled so that they do not look black."""
    pixels = np.atleast_3d(pixels)
    if pixels.dtype != np.uint8:
        pixels = (pixels >> (bit_depth(pixels) - 8)).astype(np.uint8)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.shape[2] == 1 else pixels.copy()
