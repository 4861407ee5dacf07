"""How often the camera check trips on ordinary images, and how often it catches spoilt ones.

python benchmarks/camera_check.py DATA... [--split test]
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from tfdefect.artifacts.description import Input, Spec, Thresholds
from tfdefect.core.images import read_image
from tfdefect.datasets import load_dataset
from tfdefect.inspection.frame_check import camera_doubts, fit_camera

CHANGES = {
    "As it is": lambda pixels: pixels,
    "Black": np.zeros_like,
    "Light ÷ 10": lambda pixels: pixels // 10,
    "Light × 4": lambda pixels: cv2.convertScaleAbs(pixels, alpha=4),
    "White": lambda pixels: np.full_like(pixels, 255),
    "Blur σ 3": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 3),
    "Blur σ 8": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 8),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="data sets of 8-bit images")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    print("| Data | Images |", " | ".join(CHANGES), "|\n" + "|---" * (len(CHANGES) + 2) + "|")
    for folder in arguments.data:
        dataset = load_dataset(folder)
        camera = fit_camera(read_image(sample.path) for sample in dataset.split("train"))
        spec = Spec(
            network="", task="classify", classes=[], input=Input(8, 8, 1), thresholds=Thresholds({}), camera=camera
        )
        frames = (read_image(sample.path) for sample in dataset.split(arguments.split))
        trips = [
            [bool(camera_doubts(np.atleast_3d(change(each)), spec)) for change in CHANGES.values()] for each in frames
        ]
        print(f"| {folder.name} | {len(trips)} |", " | ".join(map(str, np.sum(trips, 0))), "|")


if __name__ == "__main__":
    main()
