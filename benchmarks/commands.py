"""Seconds and peak memory of each job, through the CLI and the Python API, on inputs of three sizes.

usage: commands.py WORK [INPUT...]
The model is the demo's. Each figure is a whole process, from a cold start.
"""

import shutil
import sys
from pathlib import Path

from measuring import apart, measure, tfdefect

INPUTS = {"one": "One 128² image", "many": "10,000 of them", "scan": "A 16384² scan"}


def mosaic(side, good, bads):
    """A clean part, mirrored over and over, with one of the defective ones as every 50th piece."""
    import numpy as np

    scan = np.pad(good, [(0, side - length) for length in good.shape], "symmetric")
    height, width = bads[0].shape
    for piece in range(0, (side // height) * (side // width), 50):
        row, column = divmod(piece, side // width)
        scan[row * height : (row + 1) * height, column * width : (column + 1) * width] = bads[piece % len(bads)]
    return scan


def generate(work, name):
    """`name/val`, beside a copy of the training split in `name-export`."""
    import numpy as np
    import tifffile
    from PIL import Image

    from tfdefect.synthetic import write_dataset

    drawn = write_dataset(work / "drawn", {"one": 1, "many": 10_000, "scan": 40}[name], seed=1, kinds=["masks"])[
        "masks"
    ]
    for part in "images", "masks":
        (work / name / "val" / part).mkdir(parents=True)
    photos = sorted(drawn.glob("*/images/*"))
    pairs = [(photo, photo.parents[1] / "masks" / photo.name) for photo in photos]
    if name == "scan":
        arrays = sorted(([np.array(Image.open(file)) for file in pair] for pair in pairs), key=lambda a: a[1].sum())
        scan, mask = (mosaic(16384, each[0], each[:-18:-1]) for each in zip(*arrays, strict=True))
        tifffile.imwrite(work / name / "val" / "images" / "scan.tif", scan)
        Image.fromarray(mask).save(work / name / "val" / "masks" / "scan.png", compress_level=1)
    else:
        for file in (file for pair in pairs for file in pair):
            file.rename(work / name / "val" / file.parent.name / file.name)
    shutil.copy(work / "parts" / "masks" / "class_names.txt", work / name)
    shutil.rmtree(work / "drawn")
    shutil.copytree(work / name, work / f"{name}-export", copy_function=lambda old, new: Path(new).hardlink_to(old))
    shutil.copytree(work / "parts" / "masks" / "train", work / f"{name}-export" / "train")


def parts(work):
    from tfdefect.synthetic import write_dataset

    return write_dataset(work / "parts", kinds=["masks"])["masks"]


def jobs(work, name):
    """By title: the command's arguments, and the same as a call."""
    model, run, data, photos = (str(work / each) for each in ("model.tflite", "run", name, f"{name}/val/images"))
    page, found, file = (str(work / "out" / each) for each in ("report.html", "found", "model.tflite"))
    evaluate = ["evaluate", model, data, "--split", "val"], f"evaluate({model!r}, {data!r}, 'val'"
    predict = ["predict", model, photos, "--json"], f"predict({model!r}, {photos!r}"
    data_with_train = f"{data}-export"
    return {
        "`check`": (["check", data_with_train], f"check({data_with_train!r})"),
        "`evaluate`": (evaluate[0], f"{evaluate[1]})"),
        "`evaluate --report`": ([*evaluate[0], "--report", page], f"{evaluate[1]}, report={page!r})"),
        "`export`, int8": (
            ["export", run, "--format", "tflite", "--data", data_with_train, "--out", file, "--max-loss", 5],
            f"export_tflite({run!r}, {file!r}, data={data_with_train!r}, max_loss=5)",
        ),
        "`predict`": (predict[0], f"{predict[1]})"),
        "`predict --overlays`": ([*predict[0], "--overlays", found], f"{predict[1]}, overlays={found!r})"),
    }


if __name__ == "__main__":
    work = Path(sys.argv[1])
    if not (work / "model.tflite").exists():
        tfdefect("train", apart(parts, work), "--model", "cascade", "--minutes", 1, "--out", work / "run")
        tfdefect("export", work / "run", "--format", "tflite", "--out", work / "model.tflite")
    print("| Input | Job | CLI | API | Peak MB |\n|---|---|---|---|---|", flush=True)
    for name in sys.argv[2:] or INPUTS:
        if not (work / name).exists():
            apart(generate, work, name)
        for title, (arguments, call) in jobs(work, name).items():
            figures = []
            for program, given in (
                ("tfdefect", arguments),
                (sys.executable, ["-c", f"import tfdefect; tfdefect.{call}"]),
            ):
                shutil.rmtree(work / "out", ignore_errors=True)
                (work / "out").mkdir()
                figures.append(measure(*given, program=program))
            (cli, peak), (api, _) = figures
            print(f"| {INPUTS[name]} | {title} | {cli:.1f} s | {api:.1f} s | {peak:.0f} |", flush=True)
