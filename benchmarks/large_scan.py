"""Speed and peak memory of `predict` on square grey TIFFs of real cloth with one defect.

usage: large_scan.py MODEL.tflite CLEAN_IMAGE DEFECTIVE_IMAGE
Times are the whole command's, with starting and reading. A copy of the model without its gate segments every tile.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from measuring import apart, measure

BLEND = 24


def seamless(cloth):
    """Cut to a whole number of the weave's repeats, with each end blended into the other, so that copies join."""
    import numpy as np

    cloth = cloth.astype(np.float32)
    for _ in range(2):
        ends = range(len(cloth) * 2 // 3, len(cloth) - BLEND)
        end = min(ends, key=lambda end: (cloth[end : end + BLEND] - cloth[:BLEND]).std())
        fading = np.linspace(1, 0, BLEND)[:, None]
        cloth[:BLEND] += fading * (cloth[end : end + BLEND] - cloth[:BLEND])
        cloth = cloth[:end].T
    return cloth.round().astype(np.uint8)


def write_scan(path, side, clean, defective):
    import numpy as np
    import tifffile

    from tfdefect.core.images import read_image

    good, bad = (read_image(file)[:, :, 0] for file in (clean, defective))
    good = seamless(good)
    scan = np.pad(good, [(0, side - length) for length in good.shape], "wrap")
    scan[side // 2 :, side // 2 :][: len(bad), : bad.shape[1]] = bad
    tifffile.imwrite(path, scan)


def write_ungated(model, path):
    from msgspec.structs import replace

    from tfdefect.artifacts.model_files import read_spec, write_spec

    write_spec(Path(shutil.copy(model, path)), replace(read_spec(path), gate=0.0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path, ungated = Path(folder, "scan.tif"), Path(folder, "ungated.tflite")
        apart(write_ungated, sys.argv[1], ungated)
        for side in 8192, 16384:
            apart(write_scan, path, side, *sys.argv[2:4])
            for name, model in ("gated", sys.argv[1]), ("every tile", ungated):
                seconds, megabytes = measure("predict", model, path, "--json")
                print(
                    f"{side}², {name}: {seconds:.1f} s, {side**2 / seconds / 1e6:.0f} megapixels/s, {megabytes:.0f} MB"
                )
