"""Milliseconds from an image's file to its verdict, through the Python API, `predict` and `serve`. Linux only.

usage: file_to_verdict.py WORK
Each camera gets a classifier, trained for one epoch on made-up parts.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from line_load import Client, predict_rate, serving, timed
from measuring import tfdefect

from tfdefect.core.images import read_image
from tfdefect.inspection import load
from tfdefect.synthetic.surfaces import draw_part

CAMERAS = {"640×480 grey": (480, 640, 1), "640×480 colour": (480, 640, 3), "5472×3648 colour": (3648, 5472, 3)}
PARTS, SECONDS = 16, 1.5


def parts(height, width, channels):
    """A large one is a small one repeated, since drawing it whole takes seconds."""
    for number in range(PARTS):
        labels = ["stain"] * (number % 2)
        part = draw_part(np.random.default_rng(number), (480, 640), "brushed", labels, 60, channels == 3)[0]
        yield "".join(labels) or "good", np.pad(part, [(0, height - 480), (0, width - 640), (0, 0)], "wrap")


def model_for(folder, shape):
    if not (model := folder / "model.tflite").exists():
        for number, (label, pixels) in enumerate(parts(*shape)):
            (folder / "data" / label).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / "data" / label / f"{number}.jpg"), pixels)
        tfdefect("train", folder / "data", "--out", folder / "run", "--epochs", 1, "--set", "screen.steps=20")
        tfdefect("export", folder / "run", "--format", "tflite", "--out", model, "--max-loss", 100)
    return model


def times(model, file, client):
    inspector = load(model)
    reading, api = (median(timed(job, [file], SECONDS / 2)) for job in (read_image, inspector.inspect))
    served = median(timed(lambda content: client.post(content, 0), [file.read_bytes()], SECONDS))
    with tempfile.TemporaryDirectory() as folder:
        for number in range(int(2000 * SECONDS / api) + 8):
            Path(folder, f"{number}{file.suffix}").symlink_to(file.resolve())
        predicted = 1000 / predict_rate(model, folder)
    return f"reading {reading:.2f}, API {api:.2f}, predict {predicted:.2f}, serve {served:.2f}"


if __name__ == "__main__":
    for camera, shape in CAMERAS.items():
        model = model_for(folder := Path(sys.argv[1], "-".join(map(str, shape))), shape)
        pixels = cv2.imread(str(folder / "data" / "good" / "0.jpg"))  # grey too, as cameras often write it
        with tempfile.TemporaryDirectory() as work, serving(model, Path(work, "records")) as (_, port):
            for suffix in "jpg", "png", "bmp":
                cv2.imwrite(str(file := Path(work, f"part.{suffix}")), pixels)
                print(f"{camera}, {suffix}: {times(model, file, Client(port))}", flush=True)
