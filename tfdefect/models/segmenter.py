"""The targets that all segmenters share."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfdefect.core.defects import class_map
from tfdefect.models.example import Example
from tfdefect.models.model import GradientModel

IGNORE = 255


class Segmenter(GradientModel):
    def targets(self, view: Example, rng: np.random.Generator) -> dict[str, np.ndarray]:
        labels = class_map(view.defects, self.spec.classes, *view.pixels.shape[:2])
        if view.ignore:
            labels[view.ignore.window][view.ignore.pixels] = IGNORE
        return {"labels": labels}

    def truth(self, labels: tf.Tensor, logits: tf.Tensor, pool: Callable) -> tf.Tensor:
        """Targets pooled to the logits' grid, the background first. Ignored cells are −1."""
        truth, stride = tf.one_hot(labels, 1 + len(self.spec.classes)), labels.shape[1] // logits.shape[1]
        truth = pool(truth, stride, stride, "VALID") if stride > 1 else truth
        return truth - tf.cast(tf.reduce_max(truth, -1, keepdims=True) == 0, tf.float32)
