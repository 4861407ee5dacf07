"""The one image decoder of training and prediction, so that both see the same pixels."""

import base64
import hashlib
import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from tfdefect.core.decoding import decode_file
from tfdefect.core.decoding.stored import Stored, swap_red_and_blue
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import SPEC_FILE, write_bytes
from tfdefect.core.heights import is_height_map, to_levels

_WRITTEN = frozenset({".png", ".jpg", ".jpeg", ".jpe", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pnm"})
SUFFIXES = _WRITTEN | {".jfif", ".dib", ".pbm"}
_UNREADABLE = re.compile(
    r"\.(hei[cf]|hif|avif|gif|apng|jp[2fx]|j2[kc]|jx[lr]|wdp|jls|mpo|tga|pcx|psd|xcf|qoi|ras|sgi|pam|pfm|exr|hdr|dcm"
    "|dicom|fits?|fts|btf|raw|dng|cr[23w]|nef|nrw|arw|sr[2fw]|orf|rw2|raf|pef|x3f|3fr|iiq|yuv|idb|cdb)"
)
"""Images of other kinds. They are listed, so that each gets an error and none goes uninspected without a word."""

_SIGNATURE = re.compile(rb"(?s)\x89PNG|\xff\xd8\xff|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP|P[1-6]\s+[#\d]")
_JUNK = frozenset({"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini", "__pycache__"})


def read_image(path: Path | str) -> np.ndarray:
    """Upright [height, width, 1 or 3] without alpha, as stored: uint8, uint16, or float32 heights with NaN holes."""
    return visible_pixels(decode(Path(path)))


def read_image_bytes(content: bytes, name: str = "The image") -> np.ndarray:
    """What `read_image` gives for a file with this content. An error starts with `name`."""
    with _naming(name):
        return visible_pixels(decode_file(io.BytesIO(content)))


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
    with _naming(path):
        if path.exists() and not path.is_file():
            raise ValueError("it is not a file")
        if path.suffix.lower() == ".json":  # a LabelMe file, which may hold its image
            return decode_file(io.BytesIO(base64.b64decode(json.loads(path.read_bytes())["imageData"])))
        with path.open("rb") as file:
            return decode_file(file)


@contextmanager
def _naming(source: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # on a damaged file, the decoders raise nearly every built-in type
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise TfdefectError(f"{source} cannot be read: {cause}.") from error


def _one_channel_if_grey(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] != 3:
        return pixels[..., :1]
    grey, rows = np.empty_like(pixels[..., :1], order="C"), max(1, 2**15 // pixels.shape[1])
    for top in range(0, len(pixels), rows):
        red, green, blue = cv2.split(pixels[top : top + rows])
        if not (np.array_equal(red, green) and np.array_equal(red, blue)):
            return pixels
        grey[top : top + rows, :, 0] = red
    return grey


def digest(pixels: np.ndarray) -> str:
    """Sixteen hex digits that depend on the pixels alone, not on the file that held them."""
    pixels = np.ascontiguousarray(_one_channel_if_grey(np.atleast_3d(pixels)))
    hasher = hashlib.sha256(repr(pixels.shape).encode())
    hasher.update(pixels.data)
    return hasher.hexdigest()[:16]


def walk(folder: Path, skipped: list[Path] | None = None) -> Iterator[Path]:
    """Every file under a folder, in order, without hidden files, system litter and tfdefect's own runs.

    The folders that it passes over are added to `skipped`.
    """
    above = {str(folder): frozenset({os.path.realpath(folder)})}

    def refuse(error: OSError) -> None:
        raise TfdefectError(f"{error.filename} cannot be listed: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        ancestors, kept = above.pop(parent), []
        for name in sorted(filter(is_wanted, folders)):
            child = os.path.join(parent, name)
            real = os.path.realpath(child)
            if real not in ancestors and not os.path.exists(os.path.join(child, SPEC_FILE)):
                above[child] = ancestors | {real}
                kept.append(name)
        base = Path(parent)
        if skipped is not None:
            skipped += [base / name for name in sorted(set(folders) - set(kept))]
        folders[:] = kept
        yield from (base / name for name in sorted(filter(is_wanted, names)))


def is_wanted(name: str) -> bool:
    """False for hidden files and system litter."""
    return not name.startswith((".", "~$")) and name.lower() not in _JUNK


def is_image(path: Path) -> bool:
    """Whether the name is that of an image, of a kind that can be read or not."""
    return path.suffix.lower() in SUFFIXES or bool(_UNREADABLE.fullmatch(path.suffix.lower()))


def find_images(paths: Iterable[Path | str]) -> list[Path]:
    """The images under each folder, and each other path as it is, so that a bad one gets its own error."""
    found: list[Path] = []
    for path in map(Path, paths):
        found += [file for file in walk(path) if is_image(file) or _is_bare_image(file)] if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def _is_bare_image(path: Path) -> bool:
    """Whether a file with no suffix, or a number for one (`frame.0001`), starts like an image."""
    if path.suffix.strip(".0123456789") or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return _SIGNATURE.match(file.read(12)) is not None
    except OSError:
        return True  # so that it gets its error


def write_image(path: Path, pixels: np.ndarray) -> None:
    """Write RGB or grey pixels in the format that the suffix names."""
    if path.suffix.lower() not in _WRITTEN:
        raise TfdefectError(f"{path} cannot be written: end its name in .png or .jpg.")
    done, encoded = cv2.imencode(path.suffix, swap_red_and_blue(pixels))
    if not done:
        raise TfdefectError(f"{path} cannot be written: the picture does not fit that format. Use .png.")
    write_bytes(path, encoded.tobytes())


def bit_depth(pixels: np.ndarray) -> int:
    """8 for uint8; for uint16, the bits that the largest value needs, and at least 9; 16 for a height map."""
    if is_height_map(pixels):
        return 16
    return 8 if pixels.dtype == np.uint8 else max(9, int(pixels.max()).bit_length())


def to_display(pixels: np.ndarray) -> np.ndarray:
    """A new uint8 RGB array, with deep images scaled so that they do not look black."""
    pixels = np.atleast_3d(to_levels(pixels, None) if is_height_map(pixels) else pixels)
    if pixels.dtype != np.uint8:
        pixels = (pixels >> (bit_depth(pixels) - 8)).astype(np.uint8)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.shape[2] == 1 else pixels.copy()
