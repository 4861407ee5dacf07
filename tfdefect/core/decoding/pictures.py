"""PNG, JPEG, BMP, WebP and PNM.

Pillow reads the headers, through its plugins: `Image.open` would apply a lower, process-wide limit on pixels. It fills
in the rest of a PNG or JPEG whose data ends early, so libpng and libjpeg-turbo decode those.
"""

import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO, TypeVar

import cv2
import numpy as np
from PIL import Image

from tfdefect.core.decoding.stored import ORIENTATION_TAG, SEVERAL, TRUNCATED, Stored, check_size, swap_red_and_blue

if TYPE_CHECKING:
    from PIL.JpegImagePlugin import JpegImageFile

T = TypeVar("T", bound=Image.Image)
_CONVERSIONS = {"1": "L", "CMYK": "RGB"}
_BAND_PIXELS = 2**22
_MOST_ATTACHED = 8


def decode_png(file: BinaryIO) -> Stored:
    import imagecodecs
    from PIL.PngImagePlugin import PngImageFile

    content = file.read()
    image = _open(PngImageFile, content)
    image.verify()  # every checksum, and that the file has its end
    pixels = np.atleast_3d(imagecodecs.png_decode(content))
    if image.mode == "P":  # libpng gives the colours, and a mask needs the indices
        return _load(_open(PngImageFile, content))
    exif = Image.Exif()
    if "exif" not in image.info and b"eXIf" in content[-(2**16) :]:  # after the pixels, where Pillow must load to look
        exif = _open(PngImageFile, content).getexif()
    return Stored(pixels, orientation=(exif or Image.Image.getexif(image)).get(ORIENTATION_TAG, 1))


def decode_jpeg(file: BinaryIO) -> Stored:
    import simplejpeg
    from PIL.JpegImagePlugin import JpegImageFile

    content = file.read()
    image = _open(JpegImageFile, content)
    if _has_second_frame(content, image):
        raise ValueError(SEVERAL)
    colours = {"L": "GRAY", "CMYK": "CMYK"}.get(image.mode, "RGB")
    try:
        pixels = simplejpeg.decode_jpeg(content, colours, strict=True)
    except ValueError as error:
        if "subsampling" in str(error):
            raise ValueError("its colours are sampled in an unusual way; save it as 4:4:4, 4:2:2 or 4:2:0") from error
        raise
    if colours == "CMYK":
        return replace(_load(image), lossy=True)
    return Stored(pixels, orientation=image.getexif().get(ORIENTATION_TAG, 1), lossy=True)


def _has_second_frame(content: bytes, first: "JpegImageFile") -> bool:
    """Whether a like JPEG follows, as in MPO and Motion JPEG. Previews and gain maps are smaller, or grey."""
    file, start = io.BytesIO(content), first.fp.tell() if first.fp else 0
    for _ in range(_MOST_ATTACHED):
        if (start := content.find(b"\xff\xd8\xff", start + 1)) < 0:
            break
        file.seek(start)
        with suppress(SyntaxError, OSError):  # the same bytes by chance, as in an attached video
            other = type(first)(file)
            if (other.size, other.mode) == (first.size, first.mode):
                return True
    return False


def decode_bmp(file: BinaryIO) -> Stored:
    from PIL.BmpImagePlugin import BmpImageFile

    image = _open(BmpImageFile, file)
    _, _, start, layout = image.tile[0]
    file.seek(14)
    if start < 14 + int.from_bytes(file.read(4), "little"):
        raise ValueError("its pixels are said to start within its header")
    if not isinstance(layout, tuple) or layout[0] != "BGR":
        return _load(image)
    # Pillow takes several times as long over these, which is what colour cameras write.
    (width, height), (_, stride, direction) = image.size, layout
    if file.seek(0, io.SEEK_END) < start + (height - 1) * stride + 3 * width:
        raise ValueError(TRUNCATED)
    file.seek(start)
    pixels, rows = np.empty((height, width, 3), np.uint8), max(1, 2**17 // stride)
    for top in range(0, height, rows):
        count = min(rows, height - top)
        band = np.ndarray((count, width, 3), np.uint8, file.read(count * stride), 0, (stride, 3, 1))
        pixels[::direction][top : top + count] = cv2.cvtColor(band, cv2.COLOR_BGR2RGB)
    return Stored(pixels)


def decode_webp(file: BinaryIO) -> Stored:
    from PIL.WebPImagePlugin import WebPImageFile

    content = file.read()
    return replace(_load(_open(WebPImageFile, content)), lossy=b"VP8L" not in content)


def decode_pnm(file: BinaryIO) -> Stored:
    """OpenCV keeps a 12-bit camera's values, which Pillow would stretch to 16 bits."""
    from PIL.PpmImagePlugin import PpmImageFile

    content = file.read()
    image = _open(PpmImageFile, content)
    start, count = image.tile[0][2], image.width * image.height * len(image.getbands())
    if content[:2] in (b"P5", b"P6"):
        end = start + count * (2 if int(content[:start].split()[-1]) > 255 else 1)
        if len(content) < end or content[end : end + 8].lstrip()[:2] == content[:2]:
            raise ValueError(TRUNCATED if len(content) < end else SEVERAL)
    elif image.mode == "1":
        return _load(image)
    elif len(content[start:].split()) < count:
        raise ValueError(TRUNCATED)
    else:
        content += b"\n"  # OpenCV cannot end a number at the end of the file
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError(TRUNCATED)
    return Stored(swap_red_and_blue(pixels))


def _open(plugin: Callable[[BinaryIO], T], source: BinaryIO | bytes) -> T:
    image = plugin(io.BytesIO(source) if isinstance(source, bytes) else source)
    check_size(*image.size)
    if getattr(image, "n_frames", 1) > 1:
        raise ValueError(SEVERAL)
    return image


def _load(image: Image.Image) -> Stored:
    """Copy in bands, since a scan may fill much of the memory."""
    image.load()
    orientation = image.getexif().get(ORIENTATION_TAG, 1)
    if image.mode in _CONVERSIONS:
        image = image.convert(_CONVERSIONS[image.mode])
    width, height = image.size
    pixels, rows = np.empty((height, width, len(image.getbands())), np.uint8), max(1, _BAND_PIXELS // width)
    for top in range(0, height, rows):
        band = image if rows >= height else image.crop((0, top, width, min(top + rows, height)))
        pixels[top : top + rows] = np.atleast_3d(np.asarray(band))
    if image.mode != "P":
        return Stored(pixels, orientation=orientation)
    image.apply_transparency()
    palette = np.array([*(image.getpalette("RGBA") or []), *[0, 0, 0, 255] * 256][:1024], np.uint8).reshape(256, 4)
    return Stored(pixels, palette[:, :3], orientation, opacities=palette[:, 3].tobytes())
