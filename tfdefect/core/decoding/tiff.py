"""TIFF, with every compression and packing, by tifffile and imagecodecs."""

import re
from typing import TYPE_CHECKING, Any, BinaryIO

import cv2
import numpy as np

from tfdefect.core.decoding.stored import ORIENTATION_TAG, SEVERAL, TRUNCATED, Stored, check_size
from tfdefect.core.heights import LARGEST_HEIGHT

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, PALETTE, CMYK, YCBCR = 0, 1, 2, 3, 5, 6
JPEG = (6, 7)
NO_DATA_TAG = 42113
LARGEST_PREVIEW = 256
MOST_PAGES = 32


def decode_tiff(file: BinaryIO) -> Stored:
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        page = _only_image(tiff)
        _check_segments(tiff, page)
        workers = 2 if np.prod(page.chunks) >= 2**16 else 1  # a thread costs more than a small strip does
        pixels = page.asarray(buffersize=2**23, maxworkers=workers)
        pixels = np.moveaxis(pixels, 0, 2) if page.axes == "SYX" else np.atleast_3d(pixels)
        orientation, palette = int(page.tags.valueof(ORIENTATION_TAG, 1)), None
        if pixels.dtype.kind == "f":
            pixels = _heights(pixels, page.tags.valueof(NO_DATA_TAG))
        elif page.photometric == PALETTE and page.colormap is not None and page.bitspersample <= 8:
            pixels, palette = pixels.astype(np.uint8, copy=False), np.zeros((256, 3), np.uint8)
            palette[: page.colormap.shape[1]] = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        else:
            pixels = _colours(pixels, page)
        return Stored(pixels, palette, orientation, lossy=page.compression in JPEG)


def _only_image(tiff: "TiffFile") -> "TiffPage":
    """The one page that is not a preview. Judging one of several would leave the others uninspected."""
    if not tiff.pages:
        raise ValueError(TRUNCATED)
    if len(tiff.pages) > MOST_PAGES:
        raise ValueError(SEVERAL)
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if any(tiff.filehandle.read(tiff.tiff.offsetsize)):  # it points to a further page, which is lost
        raise ValueError(TRUNCATED)
    pages = [each.aspage() for top in tiff.pages for each in [top, *(top.aspage().pages or [])[:MOST_PAGES]]]
    page = max(pages, key=lambda page: (not page.is_reduced, page.imagewidth * page.imagelength))
    check_size(page.imagewidth, page.imagelength)
    others = [other for other in pages if other is not page and not _is_preview(other, page)]
    # A stack may have one page for all its frames, as ImageJ's large ones do, and say so only in its description.
    is_stack = re.search(r'(?m)^images=(?!1$)\d|"truncated": true', page.description)
    if others or is_stack or page.samplesperpixel > 4 or page.imagedepth > 1:
        raise ValueError(SEVERAL)
    return page


def _is_preview(other: "TiffPage", page: "TiffPage") -> bool:
    """Flagged as one, or else a far smaller picture of the same shape."""
    scale = max(other.imagewidth, other.imagelength) / max(page.imagewidth, page.imagelength)
    alike = abs(other.imagewidth - scale * page.imagewidth) + abs(other.imagelength - scale * page.imagelength) <= 1
    small = scale <= 0.25 and max(other.imagewidth, other.imagelength) <= LARGEST_PREVIEW
    return other.is_reduced or other.is_mask or (alike and small)


def _check_segments(tiff: "TiffFile", page: "TiffPage") -> None:
    """tifffile fills in the strips and tiles that a file lacks, and those of its JPEGs that end early."""
    segments = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    whole = all(start and length and start + length <= tiff.filehandle.size for start, length in segments)
    if not whole or len(segments) < np.prod(page.chunked):
        raise ValueError(TRUNCATED)
    if page.compression == 7 and page.bitspersample == 8 and page.samplesperpixel in (1, 3):
        import simplejpeg

        for segment, _ in tiff.filehandle.read_segments(page.dataoffsets, page.databytecounts):
            content = page.jpegtables[:-2] + bytes(segment[2:]) if page.jpegtables and segment else segment
            simplejpeg.decode_jpeg(content, "GRAY", min_height=1, min_width=1, strict=True)


def _heights(pixels: np.ndarray, no_data: Any) -> np.ndarray:
    if pixels.shape[2] > 1:
        raise ValueError("it has several bands of floating-point numbers; a height map has one")
    with np.errstate(over="ignore", invalid="ignore"):
        pixels = pixels.astype(np.float32, copy=False)
        holes = ~((pixels > -LARGEST_HEIGHT) & (pixels < LARGEST_HEIGHT))
        if no_data is not None:
            holes |= pixels == np.float32(str(no_data).replace(",", "."))
    pixels[holes] = np.nan
    return pixels


def _colours(pixels: np.ndarray, page: "TiffPage") -> np.ndarray:
    """uint8 or uint16, grey or RGB, with white as the highest value."""
    kind, bits = page.photometric, min(page.bitspersample, 16)
    if pixels.dtype.kind not in "bui" or kind not in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, CMYK, YCBCR):
        raise ValueError("its colours are stored in an unusual way; save it as grey or RGB")
    is_grey_with_band = kind in (WHITE_IS_ZERO, BLACK_IS_ZERO) and pixels.shape[2] in (2, 4)
    if is_grey_with_band and not any(page.extrasamples[-1:]) and (pixels[..., -1] != pixels[0, 0, -1]).any():
        raise ValueError(SEVERAL)  # the last band is a picture, and would be dropped as if it were alpha
    if bits < 8:
        pixels, bits = pixels.astype(np.uint8) * np.uint8(255 // (2**bits - 1)), 8
    if pixels.dtype not in (np.uint8, np.uint16):
        if pixels.min() < 0 or pixels.max() > 65535:
            raise ValueError("its values lie outside 0 to 65535; save it as floats, or with 8 or 16 unsigned bits")
        pixels = pixels.astype(np.uint16)
    white = 2**bits - 1
    if kind == WHITE_IS_ZERO:
        np.subtract(white, pixels[..., :1], out=pixels[..., :1])
    if kind == CMYK:
        return cv2.multiply(white - pixels[..., :3], np.repeat(white - pixels[..., 3:], 3, 2), scale=1 / white)
    if kind == YCBCR and page.compression not in JPEG and pixels.shape[2] == 3:
        return cv2.cvtColor(pixels[..., [0, 2, 1]].copy(), cv2.COLOR_YCrCb2RGB)
    return pixels
