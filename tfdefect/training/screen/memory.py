"""Fitting the memory of what is ordinary, and finding how far held-out images lie from it."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfdefect.datasets.sample import Sample
from tfdefect.evaluation.calibration.search import logit, sigmoid
from tfdefect.evaluation.calibration.tail import threshold_for_overkill
from tfdefect.models.screen.layers import SHARPNESS, Memory
from tfdefect.training.screen.features import Features

CANDIDATES_PER_PATCH, MOST_SAMPLED_FRAMES = 30, 400
MOST_SCORED_FRAMES = 600
LEAST_SUPPORT = 6
"""A patch that is nearest to cells of fewer frames is rare."""
DOUBTFUL, STRAY, MOST_STRAYS = 3.5, 6.0, 0.1
"""From so many deviations above the median, a good part is not stored, and then does not set the threshold either."""


class Remembered(NamedTuple):
    scores: list[tuple[Sample, float]]
    """Of ordinary images, the least ordinary first, each from patches of other parts. The threshold is a half."""
    strays: list[Sample]
    """Those so unlike the rest that they were left out of the memory, and would be stopped."""


def fit_memory(
    memory: Memory, features: Features, groups: dict[str, str], with_defects: bool, share: float, seed: int
) -> Remembered:
    """Store patches, and scale them so that `share` of new ordinary images will score a half or more.

    Labelled defects are ordinary only `with_defects`. Images labelled good may not be, so each is checked first.
    """
    rng, frames = np.random.default_rng(seed), features.frames
    clean = [each for each in features.whole if not each.defects]
    affordable = MOST_SCORED_FRAMES * len(features.whole) // sum(not frame.variant for frame in frames)
    scored = {each.digest: each for each in (clean or features.whole)[: max(affordable, 8)]}
    learnt = features.where(
        lambda frame: (
            frame.sample.split == "train"
            and not frame.variant
            and (frame.sample.digest in scored if not frame.sample.defects else with_defects or not frame.defective)
        )
    )
    measure = tf.function(
        lambda maps, barred: tf.reduce_max(memory.distances(_floats(maps), barred), [1, 2, 3]),
        autograph=False,
    )

    def fit(left_out: set[str], apart: dict[str, str], least_support: int = 0) -> dict[str, float]:
        """Each scored image's logit, without the patches of the images that share its name in `apart`, and
        without those that stand for cells of too few frames.
        """
        owners = np.unique([apart.get(frame.sample.digest, "") for frame in frames], return_inverse=True)[1]
        origins, support = _store(
            memory, features, [at for at in learnt if frames[at].sample.digest not in left_out], rng
        )
        sources, rare = owners[origins], support < min(least_support, np.median(support))

        def distances(part: np.ndarray) -> np.ndarray:
            part, count = np.resize(part, 8), len(part)  # one shape, so one trace
            own = (owners[part, None] == sources) | rare
            barred = np.float32(1e9) * (own & ~own.all(1, keepdims=True))
            return measure(features.batch(part), barred[:, None, None]).numpy()[:count]

        peaks = features.peaks(features.where(lambda f: f.sample.digest in scored and not f.variant), distances)
        return {digest: SHARPNESS * float(np.log(max(peak, 1e-4))) for digest, peak in peaks.items()}

    # A rare kind of good part has its look-alikes to vouch for it, so here only an image's own part is barred.
    # A few alike defects must not vouch for one another, so rare patches are barred too.
    parts = {f.sample.digest: f.sample.part or f.sample.digest for f in frames if f.sample.digest in groups}
    doubtful = _far_above(fit(set(), parts, LEAST_SUPPORT), DOUBTFUL) if clean else set()
    logits = fit(doubtful, groups)
    if clean:  # validation images are not stored, and may have leant on a doubtful one
        doubtful |= _far_above(logits, DOUBTFUL) - groups.keys()
    strays = doubtful & _far_above(logits, STRAY)
    usual = np.array([value for digest, value in logits.items() if digest not in strays])
    middle = float(np.median(usual))
    level = middle + float(logit(threshold_for_overkill(sigmoid(usual - middle), share)))
    for weight in memory.weights:
        weight.assign(weight * np.exp(-level / SHARPNESS / 2))
    ranked = sorted(logits, key=logits.__getitem__, reverse=True)
    return Remembered(
        [(scored[digest], float(sigmoid(np.array(logits[digest] - level)))) for digest in ranked],
        [scored[digest] for digest in ranked if digest in doubtful and logits[digest] >= level],
    )


def _floats(maps: list) -> list[tf.Tensor]:
    return [tf.cast(each, tf.float32) for each in maps]


def _store(
    memory: Memory, features: Features, indices: list[int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Fill the memory from some cells of these frames. Returns, for each stored patch, the frame that it came from, and
    the number of frames that have a cell nearest to it.
    """
    chosen = rng.permutation(indices)[:MOST_SAMPLED_FRAMES]
    per_frame, rows, sources = -(-CANDIDATES_PER_PATCH * memory.patches // len(chosen)), [], []
    for part in np.array_split(chosen, len(chosen) // 32 + 1):
        for index, cells in zip(part, memory.describe(_floats(features.batch(part))).numpy(), strict=True):
            frame = features.frames[index]
            sure = cells if frame.unsure is None or frame.defective or frame.unsure.all() else cells[~frame.unsure]
            sure = sure.reshape(-1, cells.shape[-1])
            rows.append(sure[rng.permutation(len(sure))[:per_frame]])
            sources += [index] * len(rows[-1])
    points = np.concatenate(rows)
    mean = points.mean(0)
    variances, axes = np.linalg.eigh(np.cov(points[:: len(points) // 10_000 + 1].T))
    variances, axes = variances[-memory.centre.shape[0] :].clip(min=0), axes[:, -memory.centre.shape[0] :]
    # Whitened, so that a faint direction counts like a strong one. The floor keeps noise from taking over.
    axes = (axes / np.sqrt(variances + 0.01 * variances.mean() + 1e-4)).astype(np.float32)
    points = (points - mean) @ axes
    kept = _farthest_first(points, memory.patches)
    memory.axes.assign(axes[None, None])
    memory.centre.assign(mean @ axes)
    memory.stored.assign(points[kept].T[None, None])
    stored, frames = points[kept], np.array(sources)
    halves = np.square(stored).sum(1) / 2
    nearest = np.concatenate([(part @ stored.T - halves).argmax(1) for part in np.array_split(points, 16)])
    return frames[kept], np.bincount(np.unique([nearest, frames], axis=1)[0], minlength=len(kept))


def _farthest_first(points: np.ndarray, count: int) -> list[int]:
    """A coreset: each next point is the one farthest from those before it."""
    squares, kept = np.square(points).sum(1), [0]
    distances = np.full(len(points), np.inf, np.float32)
    while len(kept) < count:
        np.minimum(distances, squares - 2 * (points @ points[kept[-1]]) + squares[kept[-1]], out=distances)
        kept.append(int(distances.argmax()))
    return kept


def _far_above(logits: dict[str, float], deviations: float) -> set[str]:
    values = np.array(list(logits.values()))
    deviation = 1.4826 * np.median(np.abs(values - np.median(values)))
    limit = np.median(values) + deviations * max(deviation, 0.3)
    highest = sorted(logits, key=logits.__getitem__, reverse=True)[: max(int(MOST_STRAYS * len(values)), 1)]
    return {digest for digest in highest if logits[digest] > limit}
