"""The encoder's maps of as many frames as time and memory allow."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf

from tfdefect.core.progress import progress_bar
from tfdefect.core.threads import batched, cores, ordered_map
from tfdefect.datasets.sample import Sample
from tfdefect.models.backend import run_batch
from tfdefect.models.model import Tensors, trace
from tfdefect.models.screen.model import Screen
from tfdefect.models.screen.network import ENCODER
from tfdefect.training.screen.frames import Frame, cut_frames

MOST_BYTES = 2e9
BATCH, VARIANTS = 4, 6
FEWEST_IMAGES = 8
"""Of each kind, however short the time is."""


@dataclass
class Features:
    frames: list[Frame] = field(default_factory=list)
    maps: list[list[np.ndarray]] = field(default_factory=list)
    """For each frame, the encoder's maps in float16."""
    whole: list[Sample] = field(default_factory=list)
    """The images of which every frame is here, and which can therefore be scored."""
    seconds_per_image: float = 0.0

    def batch(self, indices: Sequence[int] | np.ndarray) -> list[np.ndarray]:
        return [np.stack(level) for level in zip(*(self.maps[index] for index in indices), strict=True)]

    def where(self, wanted: Callable[[Frame], object]) -> np.ndarray:
        return np.array([index for index, frame in enumerate(self.frames) if wanted(frame)], int)

    def peaks(self, indices: np.ndarray, scores: Callable[[np.ndarray], np.ndarray]) -> dict[str, float]:
        """By digest, the highest of each whole image's `scores` over those of its frames. A lone frame is doubled."""
        found = dict.fromkeys((sample.digest for sample in self.whole), -math.inf)
        for part in batched((at for at in indices if self.frames[at].sample.digest in found), 2 * BATCH):
            for at, score in zip(part, scores(np.resize(part, max(len(part), 2))).tolist(), strict=False):
                digest = self.frames[at].sample.digest
                found[digest] = max(found[digest], score)
        return {digest: score for digest, score in found.items() if score > -math.inf}


def extract(screen: Screen, samples: Sequence[Sample], most_frames: float, seconds: float) -> Features:
    """With heads, the training defects come first, then all frames of all images, then variants of the defects."""
    found, spec, start = Features(), screen.spec, time.monotonic()
    shapes = [each.shape for each in screen.network.get_layer(ENCODER).outputs]
    most_frames = min(most_frames, MOST_BYTES / sum(2 * math.prod(shape[1:]) for shape in shapes))

    def encode(images: tf.Tensor) -> Tensors:
        maps = tf.nest.flatten(screen.run(images, part=ENCODER))
        return {str(level): tf.cast(each, tf.float16) for level, each in enumerate(maps)}

    encoder = trace(encode, screen.image_spec(None))

    def add(jobs: list[tuple[Sample, int]], wanted: Callable[[Frame], bool], share: float, least: int) -> list[Sample]:
        """Go on until `share` of the time or the room is used, and return the images that were read."""
        read: list[Sample] = []

        def cuts() -> Iterator[tuple[Frame, np.ndarray]]:
            def cut(job: tuple[Sample, int]) -> tuple[Sample, list[tuple[Frame, np.ndarray]]]:
                return job[0], [
                    each
                    for each in cut_frames(job[0], spec, shapes[0][1:3], job[1], screen.recipe.augment)
                    if wanted(each[0])
                ]

            for sample, own in ordered_map(cut, jobs, cores(), ahead=2):
                used = max((time.monotonic() - start) / seconds, len(found.frames) / most_frames)
                if used >= share and len(read) >= least:
                    return
                read.append(sample)
                show(len(read) / len(jobs))
                yield from own

        with progress_bar("Reading features", 1.0) as show:
            for part in batched(cuts(), BATCH):
                maps = run_batch(encoder, np.stack([pixels for _, pixels in part]))
                found.frames += [frame for frame, _ in part]
                found.maps += [[maps[str(level)][at] for level in range(len(shapes))] for at in range(len(part))]
        return read

    order = [samples[at] for at in np.random.default_rng(screen.recipe.seed).permutation(len(samples))]
    defective = [each for each in order if each.defects and each.split == "train" and screen.recipe.screen.heads]
    defective = add([(each, 0) for each in defective], lambda frame: frame.defective, 0.35, FEWEST_IMAGES)
    done = {each.digest for each in defective}
    # Of an image that is one frame nothing is left to read, and the fewest images must be of the other kinds.
    found.whole = [] if spec.input.tiled else list(defective)
    rest = _dealt([each for each in order if spec.input.tiled or each.digest not in done])
    begun, count = time.monotonic(), len(found.frames)
    found.whole += add([(each, 0) for each in rest], lambda f: not (f.defective and f.sample.digest in done), 0.85, 8)
    per_frame = (time.monotonic() - begun) / max(len(found.frames) - count, 1)
    found.seconds_per_image = per_frame * len(found.frames) / len(found.whole)
    variants = [(each, variant) for variant in range(1, VARIANTS + 1) for each in defective]
    add(variants, lambda frame: frame.defective, 1.0, 0)
    return found


def _dealt(samples: list[Sample]) -> list[Sample]:
    """Reordered so that any first few hold clean and defective images of each split, in their shares."""
    kinds: dict[tuple[str, bool], list[Sample]] = {}
    for sample in samples:
        kinds.setdefault((sample.split, bool(sample.defects)), []).append(sample)
    ranked = [(at / len(own), each) for own in kinds.values() for at, each in enumerate(own)]
    return [sample for _, sample in sorted(ranked, key=lambda pair: pair[0])]
