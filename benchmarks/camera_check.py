"""How often the frame check doubts ordinary images, and how often it catches spoilt ones, in per cent.

python benchmarks/camera_check.py DATA... [--split test]

"From 10" is the mean over random draws of ten training images. In the spoilt halves, each side takes its turn.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from tfdefect.artifacts.description import Input, Spec, Thresholds
from tfdefect.core.images import find_images, read_image
from tfdefect.datasets import load_dataset
from tfdefect.inspection.frame_check import FrameCheck, fit_camera

DRAWS = 20
MOST_SPOILT = 60


def blur(pixels: np.ndarray) -> np.ndarray:
    return np.atleast_3d(cv2.GaussianBlur(np.ascontiguousarray(pixels), (0, 0), 3))


def half(change: Callable) -> Callable:
    def spoil(pixels: np.ndarray, turn: int) -> np.ndarray:
        spoilt = pixels.copy()
        view = np.rot90(spoilt, turn)
        view[-(len(view) // 2) :] = change(view[: len(view) // 2], view[-(len(view) // 2) :])
        return spoilt

    return spoil


CHANGES = {
    "Light ÷ 10": lambda pixels, _: pixels // 10,
    "Light × 4": lambda pixels, _: np.atleast_3d(cv2.convertScaleAbs(pixels, alpha=4)),
    "Blur σ 3": lambda pixels, _: blur(pixels),
    "Half the size": lambda pixels, _: pixels[::2, ::2],
    "Half black": half(lambda kept, lost: 0),
    "Half grey": half(lambda kept, lost: 128),
    "Half smeared": half(lambda kept, lost: kept[-1]),
    "Half repeated": half(lambda kept, lost: kept),
    "Half blurred": half(lambda kept, lost: blur(lost)),
}


def fitted(images: list[np.ndarray]) -> FrameCheck:
    size = Input(8, 8, 3, largest=tuple(np.max([each.shape[:2] for each in images], 0).tolist()))
    camera = fit_camera(images, size)
    return FrameCheck(
        Spec(network="", task="classify", classes=[], input=size, thresholds=Thresholds({}), camera=camera)
    )


def read(folder: Path, *splits: str) -> list[list[np.ndarray]]:
    if (folder / "train" / "good").is_dir() and len(list((folder / "train").iterdir())) == 1:  # good parts alone
        return [[read_image(path) for path in find_images([folder / split])] for split in splits]
    dataset = load_dataset(folder)
    return [[read_image(sample.path) for sample in dataset.split(split)] for split in splits]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="data sets of 8-bit images")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    print("| Data | Images | As it is | From 10 |", " | ".join(CHANGES), "|\n" + "|---" * (len(CHANGES) + 4) + "|")
    for folder in arguments.data:
        training, frames = read(folder, "train", arguments.split)
        check, random = fitted(training), np.random.default_rng(0)
        small = [fitted([training[index] for index in random.permutation(len(training))[:10]]) for _ in range(DRAWS)]
        ordinary = [[bool(each(frame)) for each in checks for frame in frames] for checks in ([check], small)]
        some = frames[:: len(frames) // MOST_SPOILT + 1]
        caught = [[bool(check(spoil(frame, turn))) for turn, frame in enumerate(some)] for spoil in CHANGES.values()]
        cells = [f"{100 * np.mean(each):.2f}" for each in ordinary] + [f"{100 * np.mean(each):.0f}" for each in caught]
        print(f"| {folder.name} | {len(frames)} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
