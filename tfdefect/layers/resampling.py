"""Changing a feature map's size with operators that TFLite has built in."""

from typing import Any

import keras
import tensorflow as tf


@keras.saving.register_keras_serializable("tfdefect")
class Upsample(keras.layers.Layer):
    """Enlarge by a whole factor: `bilinear`, `nearest`, or `shuffle`, which moves channels into space."""

    def __init__(self, factor: int = 2, method: str = "bilinear", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.factor, self.method = factor, method

    def call(self, x: tf.Tensor) -> tf.Tensor:
        if self.factor == 1:
            return x
        if self.method == "shuffle":
            return tf.nn.depth_to_space(x, self.factor)
        if self.method == "nearest":  # XLA has no gradient for the resize operator, and XNNPACK no kernel
            return tf.nn.depth_to_space(tf.concat([x] * self.factor**2, -1), self.factor)
        size = [side * self.factor for side in keras.ops.shape(x)[1:3]]
        return tf.cast(tf.image.resize(tf.cast(x, tf.float32), size), x.dtype)  # XLA cannot resize bfloat16

    def compute_output_shape(self, shape: tuple) -> tuple:
        height, width = (side and side * self.factor for side in shape[1:3])
        return shape[0], height, width, shape[3] // (self.factor**2 if self.method == "shuffle" else 1)


@keras.saving.register_keras_serializable("tfdefect")
class Border(keras.layers.Layer):
    """Zeros around a map. XNNPACK pads a pixel at a time, so one frame is padded as rows of all their channels."""

    def __init__(self, width: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width

    def call(self, x: tf.Tensor) -> tf.Tensor:
        margin, (images, height, width, channels) = [self.width] * 2, x.shape
        if images != 1 or not (height and width):
            return tf.pad(x, [[0, 0], margin, margin, [0, 0]])
        rows = tf.pad(tf.reshape(x, [height, width * channels]), [margin, [self.width * channels] * 2])
        return tf.reshape(rows, self.compute_output_shape(x.shape))

    def compute_output_shape(self, shape: tuple) -> tuple:
        height, width = (side and side + 2 * self.width for side in shape[1:3])
        return shape[0], height, width, shape[3]


@keras.saving.register_keras_serializable("tfdefect")
class GridPool(keras.layers.Layer):
    """Max-pool a map of any static size to `cells` × `cells`, and flatten it."""

    def __init__(self, cells: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cells = cells

    def call(self, x: tf.Tensor) -> tf.Tensor:
        window = [-(-side // self.cells) for side in x.shape[1:3]]
        for axis, reach in enumerate(window, 1):
            if x.shape[axis] % self.cells:  # repeat some rows or columns, so that the cells divide them evenly
                length = reach * self.cells
                x = tf.gather(x, [index * x.shape[axis] // length for index in range(length)], axis=axis)
        return tf.reshape(tf.nn.max_pool2d(x, window, window, "VALID"), [-1, self.cells**2 * x.shape[-1]])

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape[0], self.cells**2 * shape[-1]
