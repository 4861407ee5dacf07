"""Anchors that fit the user's boxes."""

from collections.abc import Sequence

import numpy as np

MOST_BOXES = 5000


def shape_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """IoU, [m, n], of (width, height) pairs [m, 2] and [n, 2] that share a centre."""
    shared = np.minimum(first[:, None], second).prod(-1)
    return shared / (first.prod(-1)[:, None] + second.prod(-1) - shared)


def cluster_anchors(sizes: np.ndarray, count: int, seed: int) -> list[list[float]]:
    """k-means with 1 − IoU as the distance, started as k-means++ is; the result is sorted by area."""
    rng = np.random.default_rng(seed)
    sizes = rng.permutation(sizes)[:MOST_BOXES].clip(min=0.25)
    centres = sizes[:1]
    while len(centres) < count:
        distance = (1 - shape_iou(sizes, centres).max(1)) ** 2 + 1e-9
        centres = np.vstack([centres, rng.choice(sizes, p=distance / distance.sum())])
    for _ in range(30):
        nearest = shape_iou(sizes, centres).argmax(1)
        centres = np.array([np.median(sizes[nearest == k], 0) if k in nearest else c for k, c in enumerate(centres)])
    return centres[centres.prod(1).argsort(kind="stable")].round(2).tolist()


def anchor_grid(shape: tuple[int, int], strides: Sequence[int], sizes: np.ndarray) -> np.ndarray:
    """Every anchor as (centre x, centre y, width, height, stride), by level, row, column and then size.

    `sizes` is [levels, anchors per cell, 2], in pixels.
    """
    levels = []
    for stride, level in zip(strides, sizes, strict=True):
        rows, columns, kinds = np.indices((-(-shape[0] // stride), -(-shape[1] // stride), len(level))).reshape(3, -1)
        levels.append(
            np.column_stack([(columns + 0.5) * stride, (rows + 0.5) * stride, level[kinds], np.full(len(rows), stride)])
        )
    return np.concatenate(levels).astype(np.float32)
