"""One decoder for each kind of image file, chosen by its content. Each refuses a file that it finds damaged."""

import logging
import warnings
from typing import BinaryIO

from tfdefect.core.decoding import pictures
from tfdefect.core.decoding.stored import Stored
from tfdefect.core.decoding.tiff import decode_tiff

KINDS = "PNG, JPEG, BMP, TIFF, WebP or PNM"
_DECODERS = {
    b"\x89P": pictures.decode_png,
    b"\xff\xd8": pictures.decode_jpeg,
    b"BM": pictures.decode_bmp,
    b"RI": pictures.decode_webp,
    b"II": decode_tiff,
    b"MM": decode_tiff,
    **{b"P%d" % number: pictures.decode_pnm for number in range(1, 7)},
}

# A fault is reported once, as an error that names the file. The decoders' own remarks would only repeat it.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
logging.getLogger("tifffile").setLevel(logging.CRITICAL)
logging.getLogger("imagecodecs").setLevel(logging.CRITICAL)


def decode_file(file: BinaryIO) -> Stored:
    magic = file.read(2)
    file.seek(0)
    if magic not in _DECODERS:
        raise ValueError(f"it is not a {KINDS} image" if magic else "the file is empty")
    return _DECODERS[magic](file)
