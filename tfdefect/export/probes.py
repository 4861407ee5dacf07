"""The frames from which int8 takes its ranges, and on which its drift is measured."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import cycle

import numpy as np

from tfdefect.artifacts.description import Input
from tfdefect.core.images import read_image
from tfdefect.datasets.sample import Sample
from tfdefect.inspection import frames

MOST_PIXELS, LEAST_FRAMES = 8e6, 16
GAIN, SPECK = 0.05, 3
FEWEST_RUN = 4


def probe_frames(samples: Sequence[Sample], size: Input, most: int) -> list[np.ndarray]:
    """Three in four show a defect, of each class in turn, so that the first few stand for them all.

    Where there is none to show, they get a mark instead: ranges taken from good parts alone would clip a defect.
    Some get a black and a white speck too, or a glint would be cut to the brightest value that a label showed.
    """
    rng, by_class = np.random.default_rng(0), defaultdict[str | None, list[Sample]](list)
    for index in rng.permutation(len(samples)):
        for label in samples[index].labels or [None]:
            by_class[label].append(samples[index])
    pools = {label: cycle(own) for label, own in by_class.items()}
    defects = cycle([label for label in pools if label] or [None])
    count = int(np.clip(MOST_PIXELS / (size.height * size.width), LEAST_FRAMES, most))
    labels = [None if turn % 4 == 1 and None in pools else next(defects) for turn in range(count)]
    chosen, found = [next(pools[label]) for label in labels], {}
    read = lru_cache(1)(lambda path: (frames.conform if size.tiled else frames.fit)(read_image(path), size))
    for turn in sorted(range(count), key=lambda turn: chosen[turn].path):  # a scan is decoded once
        frame = read(chosen[turn].path)
        if size.tiled:
            frame = _tile(frame, chosen[turn], labels[turn], size, rng)
        white = 2**size.bits - 1
        frame = np.minimum(frame * rng.uniform(1 - GAIN, 1 + GAIN), white).round().astype(frame.dtype)
        if labels[turn] is None and turn % 4 != 1:
            _mark(frame, white, rng)
        if turn % 4 == 3:
            for value in 0, white:
                top, left = rng.integers(np.subtract(frame.shape[:2], SPECK) + 1)
                frame[top : top + SPECK, left : left + SPECK] = value
        found[turn] = frame
    return [found[turn] for turn in range(count)]


def for_seconds(probes: Iterable[np.ndarray], seconds: float) -> Iterator[np.ndarray]:
    """As many as the caller gets through in that time, but at least FEWEST_RUN, however slow its network is."""
    end = time.monotonic() + seconds
    for count, frame in enumerate(probes, 1):
        yield frame
        if count >= FEWEST_RUN and time.monotonic() > end:
            break


def _tile(pixels: np.ndarray, sample: Sample, label: str | None, size: Input, rng: np.random.Generator) -> np.ndarray:
    extent, tile = np.array(pixels.shape[1::-1]), np.array([size.width, size.height])
    centre = rng.random(2) * extent
    if own := [defect for defect in sample.defects if defect.label == label and defect.box]:
        defect = own[rng.integers(len(own))]
        centre = np.reshape(np.array(defect.box), (2, 2)).mean(0)
        if (mask := defect.mask) and mask.area:  # the middle of a long crack's box may be far from the crack
            centre = rng.choice(np.argwhere(mask.pixels))[::-1] + np.array([mask.x, mask.y])
    x, y = (centre - tile * rng.uniform(0.2, 0.8, 2)).clip(0, np.maximum(extent - tile, 0)).astype(int)
    return frames.cut_tile(pixels, x, y, size)


def _mark(frame: np.ndarray, white: int, rng: np.random.Generator) -> None:
    sides = np.ceil(frame.shape[:2] * rng.uniform(0.02, 0.25, 2)).astype(int)
    top, left = rng.integers(frame.shape[:2] - sides + 1)
    frame[top : top + sides[0], left : left + sides[1]] = rng.integers(white + 1, size=frame.shape[2])
