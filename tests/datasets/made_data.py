"""Small generated data sets."""

import json
import zlib

import cv2
import numpy as np
from PIL import Image

from tfdefect.datasets import DataOptions, check, load_dataset

HEIGHT, WIDTH = 48, 64


def texture(seed, height=HEIGHT, width=WIDTH):
    coarse = np.random.default_rng(seed).integers(40, 220, (height // 3, width // 3), dtype=np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def save(path, pixels, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **settings)
    return path


def photos(root, *names):
    for name in names:
        save(root / name, texture(zlib.crc32(name.encode())))


def blob(value=255, top=8, left=16):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[top : top + 16, left : left + 16] = value
    return mask


def masks(root, *names):
    for name in names:
        save(root / name, blob())


def write(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode(encoding))
    return path


def voc(*objects, size=(WIDTH, HEIGHT)):
    boxes = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{a}</xmin><ymin>{b}</ymin><xmax>{c}</xmax><ymax>{d}</ymax></bndbox>"
        "</object>\n"
        for name, a, b, c, d in objects
    )
    return (
        "<annotation>\n<filename>wrong</filename>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{boxes}</annotation>"
    )


def load(path, **options):
    return load_dataset(path, DataOptions(**options))


def labels_of(dataset):
    return {sample.path.relative_to(dataset.root).as_posix(): sample.labels for sample in dataset.samples}


def problems_of(path, **options):
    return {(problem.kind, problem.file.name) for problem in check(path, DataOptions(**options)).problems}
