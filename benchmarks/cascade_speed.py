"""Whether classifying tiles first saves time: the int8 exports of ablations.py's phone-screen runs, on cloth.

usage: cascade_speed.py AITEX_FOLDER WORK
"""

import sys
from pathlib import Path

from measuring import require

import tfdefect
from tfdefect.datasets import load_dataset

if __name__ == "__main__":
    data, work = Path(sys.argv[1]), Path(sys.argv[2])
    require(data)
    tests = load_dataset(data).split("test")
    for name in "cascade", "composite", "unet":
        run = work / f"phone-{name}-0"
        if not (file := run.with_suffix(".tflite")).exists():
            tfdefect.export_tflite(run, file)
        for kind in "clean", "defective":
            images = [each.path for each in tests if bool(each.defects) == (kind == "defective")]
            print(f"{name}, {kind}: {1000 / tfdefect.benchmark(file, images, seconds=3).images_per_second:.2f} ms")
