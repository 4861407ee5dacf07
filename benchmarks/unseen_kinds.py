"""Train on good parts and one kind of defect, and count how many defects of the other kinds pass, from the int8 file.

usage: unseen_kinds.py DATA WORK MINUTES [KIND...]    DATA has masks. The other kinds come from all its splits.
"""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path

from measuring import require
from measuring import tfdefect as run

import tfdefect
from tfdefect.core.defects import class_map
from tfdefect.core.images import write_image
from tfdefect.datasets import DataOptions, load_dataset


def write_set(samples, kind, folder):
    for sample in samples:
        name = Path(kind if sample.defects else "good", sample.digest)
        (folder / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sample.path, folder / "images" / name.with_suffix(sample.path.suffix))
        if sample.defects:
            mask = 255 * class_map(sample.defects, [kind], sample.height, sample.width)
            write_image(folder / "masks" / name.with_suffix(".png"), mask)


if __name__ == "__main__":
    data, work, minutes, *kinds = sys.argv[1:]
    require(data)
    dataset = load_dataset(data, DataOptions(keep_splits=True))
    kept_back = [each for each in dataset.split("test") if not each.defects]
    for kind in kinds or dataset.classes:
        folder, file = Path(work, kind), Path(work, f"{kind}.tflite")
        own = [each for each in dataset.samples if each.labels == [kind] or (not each.defects and each.split != "test")]
        write_set(own, kind, folder / "data")
        run("train", folder / "data", "--minutes", minutes, "--out", folder / "run")
        run("export", folder / "run", "--format", "tflite", "--out", file)
        others = [each for each in dataset.samples if each.defects and kind not in each.labels]
        verdicts = {
            name: Counter(result.verdict for result in tfdefect.predict(file, [each.path for each in samples]))
            for name, samples in (("other kinds", others), ("good", kept_back))
        }
        print(json.dumps({"labelled": kind} | verdicts), flush=True)
