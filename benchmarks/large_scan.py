"""Speed and peak memory of `predict` on square grey TIFFs that are mosaics of real images.

usage: large_scan.py MODEL CLEAN_IMAGE DEFECTIVE_IMAGE
One piece in 50 is the defective image. Times are the whole command's, with starting and reading.
"""

import sys
import tempfile
from pathlib import Path

from measuring import apart, measure


def mosaic(side, good, bads):
    """A clean part, mirrored over and over, with one of the defective ones as every 50th piece."""
    import numpy as np

    scan = np.pad(good, [(0, side - length) for length in good.shape], "symmetric")
    height, width = bads[0].shape
    for piece in range(0, (side // height) * (side // width), 50):
        row, column = divmod(piece, side // width)
        scan[row * height : (row + 1) * height, column * width : (column + 1) * width] = bads[piece % len(bads)]
    return scan


def write_scan(path, side, clean, defective):
    import tifffile

    from tfdefect.core.images import read_image

    good, bad = (read_image(file)[:, :, 0] for file in (clean, defective))
    tifffile.imwrite(path, mosaic(side, good, [bad]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for side in 8192, 16384:
            path = Path(folder) / "scan.tif"
            apart(write_scan, path, side, *sys.argv[2:4])
            seconds, megabytes = measure("predict", sys.argv[1], path, "--json")
            print(f"{side}²: {seconds:.1f} s, {side**2 / seconds / 1e6:.0f} megapixels/s, {megabytes:.0f} MB")
