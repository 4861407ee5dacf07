"""Training the decision heads for the verdict: on whole frames, every clean cell, and each frame's highest logits.

Each head leaves out one fold of the training images, and scores it. So every image has a score from a head that never
saw it or its look-alikes, and the thresholds rest on all of them.
"""

import math
import time
from collections import Counter
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from tfdefect.core.progress import progress_bar
from tfdefect.models.screen.layers import Head
from tfdefect.models.settings import ScreenSettings, TrainSettings
from tfdefect.training.descent.optimiser import Optimiser, learning_rate
from tfdefect.training.screen.features import Features

HALF_BATCH = 8
"""So many defective frames, and as many clean ones."""
TOP = 3
DROPOUT = 0.15
DESCENT = TrainSettings(optimizer="muon", learning_rate=1.5e-2, weight_decay=0.05, warm_up=0.1)
FEWEST_STEPS = 60


def fit_heads(
    heads: Sequence[Head],
    features: Features,
    folds: dict[str, int],
    settings: ScreenSettings,
    seconds: float,
    seed: int,
) -> dict[str, float]:
    """Train the heads, and return each whole image's held-out logit by its digest."""
    rng, frames = np.random.default_rng(seed), features.frames
    fold_of = np.array([folds.get(frame.sample.digest, -1) for frame in frames])
    sample = [level.astype(np.float32) for level in features.batch(rng.permutation(len(frames))[:64])]
    means, deviations = [x.mean((0, 1, 2)) for x in sample], [x.std((0, 1, 2)) + 1e-3 for x in sample]
    bundle = keras.Model()
    bundle.heads = list(heads)
    optimiser = Optimiser(bundle, DESCENT, pretrained=False)

    def standard(maps: list[tf.Tensor]) -> list[tf.Tensor]:
        return [(tf.cast(x, tf.float32) - m) / d for x, m, d in zip(maps, means, deviations, strict=True)]

    @tf.function(autograph=False)
    def step(batches: list[dict], clock: tf.Tensor) -> None:
        inputs = [[x * kept for x, kept in zip(standard(b["maps"]), b["kept"], strict=True)] for b in batches]
        with tf.GradientTape() as tape:
            loss = tf.add_n([_loss(head(x), b) for head, x, b in zip(heads, inputs, batches, strict=True)])
        gradients = tape.gradient(loss, list(optimiser.variables.values()))
        optimiser.apply(gradients, clock[0], learning_rate(clock[1], DESCENT))

    draws = [
        _Draws(features, (fold_of >= 0) & (fold_of != fold), fold_of >= 0, heads[0].classes)
        for fold in range(len(heads))
    ]
    number, progress, start = 0, 0.0, math.inf
    with progress_bar("Learning the verdict", 1.0) as show:
        while progress < 1:
            step([each.batch(rng) for each in draws], tf.constant([number, progress], tf.float32))
            number, start = number + 1, min(start, time.monotonic())  # the first step is mostly tracing
            progress = max(number / settings.steps, min((time.monotonic() - start) / seconds, number / FEWEST_STEPS))
            show(progress)
    for head in heads:  # so that they read the encoder's maps as they are
        for entry, mean, deviation in zip(head.entries, means, deviations, strict=True):
            entry.assign(entry.numpy() / deviation[:, None])
            head.entry_bias.assign_sub(mean @ entry.numpy()[0, 0])

    @tf.function(autograph=False, reduce_retracing=True)
    def peaks(maps: list[tf.Tensor], weights: tf.Tensor) -> tf.Tensor:
        logits = tf.concat([head([tf.cast(x, tf.float32) for x in maps])[..., :1] for head in heads], -1)
        return tf.reduce_max(tf.reduce_sum(logits * weights[:, None, None], -1), [1, 2])

    voters = np.where(fold_of[:, None] < 0, 1 / len(heads), fold_of[:, None] == range(len(heads))).astype(np.float32)
    return features.peaks(
        features.where(lambda f: not f.variant), lambda at: peaks(features.batch(at), voters[at]).numpy()
    )


class _Draws:
    """Batches for one head. A rare class is drawn more often, by the root of its rarity."""

    def __init__(self, features: Features, own: np.ndarray, training: np.ndarray, classes: int) -> None:
        self.features, self.classes = features, classes
        defective = np.array([frame.defective for frame in features.frames])
        # Where all frames of a kind show one part, none can be left out.
        self.bad, self.good = (
            np.flatnonzero(kind & (own if (kind & own).any() else training)) for kind in (defective, ~defective)
        )
        labels = [tuple(features.frames[at].sample.labels) for at in self.bad]
        counts = Counter(labels)
        self.chances = np.array([counts[label] ** -0.5 for label in labels])

    def batch(self, rng: np.random.Generator) -> dict:
        chosen = [
            *rng.choice(self.bad, HALF_BATCH, p=self.chances / self.chances.sum()),
            *rng.choice(self.good, HALF_BATCH),
        ]
        maps = self.features.batch(chosen)
        cover, unsure = (
            np.zeros((*maps[0].shape[:3], self.classes), np.float32),
            np.zeros(maps[0].shape[:3], np.float32),
        )
        for row, frame in enumerate(self.features.frames[at] for at in chosen):
            cover[row], unsure[row] = (0 if each is None else each for each in (frame.cover, frame.unsure))
        kept = [np.float32(rng.random((len(x), 1, 1, x.shape[-1])) > DROPOUT) / np.float32(1 - DROPOUT) for x in maps]
        return {"maps": maps, "cover": cover, "unsure": unsure, "kept": kept}


def _loss(logits: tf.Tensor, batch: dict) -> tf.Tensor:
    """The first half of a batch is defective. Its labels may have no place, and then only its top logits learn."""
    verdict, unsure = (tf.reshape(x, [2 * HALF_BATCH, -1]) for x in (logits[..., 0], batch["unsure"]))
    cover = tf.reshape(tf.reduce_sum(batch["cover"], -1), verdict.shape)
    # The cells that a thin scratch crosses are barely covered, so the bar follows each frame's best cell.
    inside = tf.cast(cover >= tf.clip_by_value(tf.reduce_max(cover, 1, keepdims=True) / 2, 1e-6, 0.3), tf.float32)
    missed = tf.reduce_sum(tf.nn.softplus(-verdict) * inside, 1) / tf.maximum(tf.reduce_sum(inside, 1), 1)
    cells = tf.reduce_mean(missed[:HALF_BATCH]) + tf.reduce_mean(tf.nn.softplus(verdict) * (1 - unsure))
    false, true = (tf.reduce_mean(tf.math.top_k(verdict - 50 * x, TOP).values, 1) for x in (unsure, 1 - unsure))
    frames = tf.reduce_mean(tf.nn.softplus(false)) + tf.reduce_mean(tf.nn.softplus(-true[:HALF_BATCH]))
    return cells + frames + _class_loss(logits[:HALF_BATCH, :, :, 1:], batch["cover"][:HALF_BATCH])


def _class_loss(logits: tf.Tensor, cover: tf.Tensor) -> tf.Tensor:
    """Cross-entropy and Dice against each class's share of a cell."""
    total = tf.reduce_sum(cover, -1, keepdims=True)
    truth, found = tf.concat([tf.nn.relu(1 - total), cover], -1), tf.nn.softmax(logits)
    entropy = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(truth, logits) * (1 + 4 * total[..., 0]))
    overlap, both = (tf.reduce_sum(x, [0, 1, 2])[1:] for x in (truth * found, truth + found))
    return entropy + tf.reduce_mean(1 - (2 * overlap + 1) / (both + 1))
