"""Finding copies of an image that were saved again, resized, brightened, flipped or turned by quarters."""

from collections.abc import Iterator

import cv2
import numpy as np

SIDE = 32
LEAST_CORRELATION = 0.88
CROWD = 12
"""Copies stand out from an image's twelfth nearest neighbour. Photos of one fixture or one plain surface do not."""
LEAF = 2048
TREES = 4
_UPPER = np.triu_indices(20)


def fingerprint(pixels: np.ndarray) -> np.ndarray:
    """The fine detail of a thumbnail, int8 [SIDE, SIDE]. Lighting, which all photos from a line share, is left out."""
    if pixels.size > 2**20:
        pixels = cv2.resize(pixels, (8 * SIDE, 8 * SIDE), interpolation=cv2.INTER_AREA)
    small = cv2.resize(pixels.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    grey = small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    detail = grey - cv2.blur(grey, (3, 3))
    strength = np.sqrt(np.abs(detail))  # so that one strong edge does not outweigh all the texture
    return np.copysign(strength * (127 / max(float(strength.max()), 0.2)), detail).astype(np.int8)


def near_duplicates(fingerprints: list[np.ndarray]) -> list[tuple[int, int]]:
    """Pairs of positions. Only images that fall in one leaf of a random tree are compared, so time is n log n."""
    if len(fingerprints) < 2:
        return []
    descriptors = np.stack([_descriptor(fingerprint) for fingerprint in fingerprints])
    random, candidates = np.random.default_rng(0), set()
    for _ in range(1 if len(descriptors) <= LEAF else TREES):
        for leaf in _leaves(descriptors, np.arange(len(descriptors)), random):
            distances = 2 - 2 * descriptors[leaf] @ descriptors[leaf].T
            rank = min(CROWD, len(leaf) - 1)
            crowd = np.partition(distances, rank)[:, rank] if len(leaf) > 3 else np.ones(len(leaf))
            close = distances < np.minimum(0.2, 0.25 * np.minimum.outer(crowd, crowd) - 1e-6)
            candidates |= {(int(leaf[a]), int(leaf[b])) for a, b in np.argwhere(close) if leaf[a] < leaf[b]}
    return [(a, b) for a, b in sorted(candidates) if _correlation(fingerprints[a], fingerprints[b]) > LEAST_CORRELATION]


def _descriptor(fingerprint: np.ndarray) -> np.ndarray:
    """A unit vector that flips and quarter turns leave alone: they only negate or transpose a cosine transform."""
    strength = np.abs(cv2.dct(fingerprint.astype(np.float32))[:20, :20])
    folded = (strength + strength.T)[_UPPER]
    return folded / max(float(np.linalg.norm(folded)), 1e-6)


def _leaves(descriptors: np.ndarray, members: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    if len(members) <= LEAF:
        yield members
        return
    first, second = descriptors[random.choice(members, 2, replace=False)]
    for half in np.array_split(members[np.argsort(descriptors[members] @ (first - second), kind="stable")], 2):
        yield from _leaves(descriptors, half, random)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    a, b = first.astype(np.float32), second.astype(np.float32)
    best = max(float(np.vdot(a, np.rot90(side, turns))) for side in (b, b.T) for turns in range(4))
    return best / max(float(np.linalg.norm(a) * np.linalg.norm(b)), 1e-6)
