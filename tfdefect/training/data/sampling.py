"""Drawing training views: balanced over classes, centred near defects, read from disk through a bounded cache."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect
from tfdefect.core.images import read_image
from tfdefect.datasets.sample import Sample
from tfdefect.inspection import frames
from tfdefect.models.example import Example
from tfdefect.models.settings import Recipe
from tfdefect.tasks import TASKS
from tfdefect.training.data import augment

CACHE_BYTES = 1 << 30
MOST_VIEWS_PER_READ = 128


class Sampler:
    def __init__(self, samples: Sequence[Sample], recipe: Recipe, spec: Spec) -> None:
        self.samples, self.recipe, self.spec = samples, recipe, spec
        frame = spec.input.height, spec.input.width
        crop = recipe.train.crop or max(frame)
        self.shape = min(frame[0], crop), min(frame[1], crop)
        self.everything = np.random.default_rng(recipe.seed).permutation(len(samples)).tolist()
        self.clean = [index for index in self.everything if not samples[index].defects]
        by_class = defaultdict(list)
        for index in self.everything:
            for label in samples[index].labels:
                by_class[label].append(index)
        self.by_class = sorted(by_class.items())
        areas = [sample.height * sample.width if spec.input.tiled else frame[0] * frame[1] for sample in samples]
        self.per_epoch = max(len(samples), round(sum(areas) / (self.shape[0] * self.shape[1])))
        """As many views as cover every image once."""
        largest = max(areas) * spec.input.channels * (1 if spec.input.bits == 8 else 2)
        self._capacity = max(CACHE_BYTES // largest, 1)
        self._pixels = lru_cache(self._capacity)(self._read)

    def _read(self, index: int) -> np.ndarray:
        prepare = frames.conform if self.spec.input.tiled else frames.fit
        return prepare(read_image(self.samples[index].path), self.spec.input)

    def _pick(self, pool: list[int], rng: np.random.Generator, step: int) -> int:
        """Any of the pool. But decoding a large image for one crop would starve training, so if the cache cannot hold
        them all, the choice is among a few, which change as the steps go by.
        """
        if len(self.samples) <= self._capacity or not self.spec.input.tiled:
            return pool[rng.integers(len(pool))]
        pools, reuse = len(self.by_class) + 2, min(self.per_epoch // len(self.samples), MOST_VIEWS_PER_READ)
        first = step * self.recipe.train.batch // (pools * reuse)
        return pool[(first + rng.integers(max(self._capacity // pools, 1))) % len(pool)]

    def draw(self, rng: np.random.Generator, step: int = 0) -> Example:
        settings = self.recipe.augment
        # Without clean images, a crop taken anywhere is the nearest thing to one.
        cropped = self.spec.input.tiled or self.shape != (self.spec.input.height, self.spec.input.width)
        if (self.clean or cropped) and rng.random() < self.recipe.train.clean_share:
            anywhere = cropped and (not self.clean or rng.random() < 0.5)
            view = self._view(self._pick(self.everything if anywhere else self.clean, rng, step), None, rng)
        else:
            view = self._defective(rng, step)
        if rng.random() < settings.paste:
            view = augment.paste(view, self._defective(rng, step))
        return augment.relight(view, settings, 2**self.spec.input.bits - 1, rng)

    def _defective(self, rng: np.random.Generator, step: int) -> Example:
        """A view of a defect of a class drawn evenly, however rare."""
        label, indices = self.by_class[rng.integers(len(self.by_class))]
        index = self._pick(indices, rng, step)
        defects = [defect for defect in self.samples[index].defects if defect.label == label]
        return self._view(index, defects[rng.integers(len(defects))], rng)

    def _view(self, index: int, defect: Defect | None, rng: np.random.Generator) -> Example:
        sample, pixels = self.samples[index], self._pixels(index)
        scale = np.array([pixels.shape[1] / sample.width, pixels.shape[0] / sample.height])
        focus = _point_in(defect, rng) * scale if defect and defect.box else None
        settings = self.recipe.augment
        matrix = augment.random_transform(pixels.shape[:2], self.shape, focus, settings, rng)
        moved = augment.warp_image(pixels, matrix, self.shape, mirror=not TASKS[self.spec.task].shapes)
        matrix = matrix * [*scale, 1]  # labels are in the file's own pixels
        defects = [found for each in sample.defects if (found := augment.warp_defect(each, matrix, self.shape))]
        return Example(moved, defects, sample.ignore and augment.warp_mask(sample.ignore, matrix, self.shape))


def _point_in(defect: Defect, rng: np.random.Generator) -> np.ndarray:
    if defect.mask is None:
        box = np.array(defect.box)
        return box[:2] + (box[2:] - box[:2]) * rng.uniform(0.25, 0.75, 2)
    row, column = divmod(rng.choice(np.flatnonzero(defect.mask.pixels)), defect.mask.width)
    return np.array([defect.mask.x + column + 0.5, defect.mask.y + row + 0.5])
