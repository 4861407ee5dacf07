"""The papers' losses, as Keras losses. All take logits, and give one value per image.

Targets are 0 to 1 and shaped like the logits, channels last. A negative target marks a pixel to ignore.
"""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


def _labelled(truth: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, list[int]]:
    """The targets with ignored ones zeroed, a 0/1 weight for each, and the axes within one image."""
    return tf.maximum(truth, 0), tf.cast(truth >= 0, truth.dtype), list(range(1, len(truth.shape)))


@keras.saving.register_keras_serializable("tfdefect")
class BinaryFocal(keras.losses.Loss):
    """−α_t (1 − p_t)^γ log p_t, as a mean over pixels or, with `per_defect_pixel`, a sum over the defect's size."""

    def __init__(self, alpha: float = 0.7, gamma: float = 2.0, per_defect_pixel: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.alpha, self.gamma, self.per_defect_pixel = alpha, gamma, per_defect_pixel

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        truth, valid, axes = _labelled(y_true)
        miss = tf.abs(truth - tf.sigmoid(y_pred))
        weight = (1 - self.alpha + truth * (2 * self.alpha - 1)) * valid * _power(miss, self.gamma)
        total = tf.reduce_sum(weight * tf.nn.sigmoid_cross_entropy_with_logits(truth, y_pred), axes)
        return total / tf.maximum(tf.reduce_sum(truth if self.per_defect_pixel else valid, axes), 1)

    def get_config(self) -> dict[str, Any]:
        own = {"alpha": self.alpha, "gamma": self.gamma, "per_defect_pixel": self.per_defect_pixel}
        return super().get_config() | own


@keras.saving.register_keras_serializable("tfdefect")
class Tversky(keras.losses.Loss):
    """1 − (TP + s) / (TP + a·FP + b·FN + s) per image; a = b = 0.5 is Dice. `smooth` gives an empty mask a gradient."""

    def __init__(
        self, false_positive: float = 0.4, false_negative: float = 0.6, smooth: float = 1.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.false_positive, self.false_negative, self.smooth = false_positive, false_negative, smooth

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        truth, valid, axes = _labelled(y_true)
        return self.of_probabilities(truth, tf.sigmoid(y_pred) * valid, axes)

    def of_probabilities(self, truth: tf.Tensor, found: tf.Tensor, axes: Sequence[int]) -> tf.Tensor:
        hits, all_found, all_true = (tf.reduce_sum(x, axes) for x in (truth * found, found, truth))
        errors = self.false_positive * (all_found - hits) + self.false_negative * (all_true - hits)
        return errors / (hits + errors + self.smooth)

    def get_config(self) -> dict[str, Any]:
        own = {"false_positive": self.false_positive, "false_negative": self.false_negative, "smooth": self.smooth}
        return super().get_config() | own


@keras.saving.register_keras_serializable("tfdefect")
class FrequencyFocal(keras.losses.Loss):
    """The fabric paper's −α_t (1 − p_t)^γ log p_t over a softmax, as a mean over pixels.

    `shares` are the classes' shares of all pixels, the background first. α_t ∝ share^−β, scaled so that Σ share·α = 1.
    """

    def __init__(self, shares: Sequence[float], beta: float = 1.0, gamma: float = 2.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shares, self.beta, self.gamma = list(shares), beta, gamma
        weights = [share**-beta if share else 0.0 for share in shares]
        scale = sum(share * weight for share, weight in zip(shares, weights, strict=True))
        self.alpha = [weight / scale for weight in weights]

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        truth, valid, axes = _labelled(y_true)
        log_p = tf.nn.log_softmax(y_pred)
        total = -tf.reduce_sum(truth * self.alpha * _power(1 - tf.exp(log_p), self.gamma) * log_p, axes)
        return total * len(self.alpha) / tf.maximum(tf.reduce_sum(valid, axes), 1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"shares": self.shares, "beta": self.beta, "gamma": self.gamma}


def _power(base: tf.Tensor, exponent: float) -> tf.Tensor:
    """A general power costs twenty times a square, and has no gradient at 0."""
    if exponent == 0:
        return tf.ones_like(base)
    return tf.square(base) if exponent == 2 else tf.maximum(base, 1e-7) ** exponent
