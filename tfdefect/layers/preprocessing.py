"""From pixel values to what the first convolution reads. It is part of the graph, so every client gets it right."""

from typing import Any

import keras
import tensorflow as tf

from tfdefect.layers.precision import float_scope


@keras.saving.register_keras_serializable("tfdefect")
class Normalise(keras.layers.Layer):
    """Centre and scale pixel values, after an optional 3×3 median filter.

    `method` is `dataset` (the given mean and deviation), `exposure` (the same, after scaling each image to that mean)
    or `contrast` (each image's own mean and deviation).
    """

    def __init__(
        self, mean: float = 127.5, deviation: float = 64.0, method: str = "dataset", median: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.mean, self.deviation, self.method, self.median = mean, deviation, method, median

    def call(self, x: tf.Tensor) -> tf.Tensor:
        with float_scope():
            if self.median:
                x = median_filter(x)
            if self.method == "dataset":
                return x * (1 / self.deviation) - self.mean / self.deviation
            mean = tf.reduce_mean(x, [1, 2, 3], keepdims=True)
            # The floors keep the noise of a blank frame from being stretched into a pattern.
            if self.method == "exposure":
                deviation = (mean + 0.05 * self.mean) * (self.deviation / (1.05 * self.mean))
            else:
                variance = tf.reduce_mean(tf.square(x - mean), [1, 2, 3], keepdims=True)
                deviation = tf.sqrt(variance + (0.1 * self.deviation) ** 2)
            return (x - mean) * (1 / deviation)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape


def median_filter(x: tf.Tensor) -> tf.Tensor:
    """The 3×3 median of [N, H, W, C] from minima and maxima alone, which TFLite has built in."""
    x = tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], "SYMMETRIC")
    low, middle, high = (
        _sort(column[:, :, :-2], column[:, :, 1:-1], column[:, :, 2:])
        for column in _sort(x[:, :-2], x[:, 1:-1], x[:, 2:])
    )
    return _sort(low[2], middle[1], high[0])[1]


def _sort(a: tf.Tensor, b: tf.Tensor, c: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    low, high = tf.minimum(a, b), tf.maximum(a, b)
    return tf.minimum(low, c), tf.maximum(low, tf.minimum(high, c)), tf.maximum(high, c)
