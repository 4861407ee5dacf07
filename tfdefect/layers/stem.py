"""The steel paper's multi-scale stem."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


@keras.saving.register_keras_serializable("tfdefect")
class MultiScaleConv(keras.layers.Layer):
    """Parallel convolutions of odd sizes about the same centres, concatenated.

    The kernels are padded to the largest and run as one convolution, which is exact, and is all an export holds.
    """

    def __init__(self, filters: int, sizes: Sequence[int] = (5, 7, 9), strides: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters, self.sizes, self.strides = filters, list(sizes), strides

    def build(self, shape: tuple) -> None:
        self.kernels = [
            self.add_weight(name=f"kernel{size}", shape=(size, size, shape[-1], self.filters), initializer="he_normal")
            for size in self.sizes
        ]

    def call(self, x: tf.Tensor) -> tf.Tensor:
        margins = [(max(self.sizes) - size) // 2 for size in self.sizes]
        padded = [tf.pad(k, [[m, m], [m, m], [0, 0], [0, 0]]) for k, m in zip(self.kernels, margins, strict=True)]
        return tf.nn.conv2d(x, tf.cast(tf.concat(padded, -1), x.dtype), self.strides, "SAME")

    def compute_output_shape(self, shape: tuple) -> tuple:
        height, width = (side and -(-side // self.strides) for side in shape[1:3])
        return shape[0], height, width, self.filters * len(self.sizes)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"filters": self.filters, "sizes": self.sizes, "strides": self.strides}
