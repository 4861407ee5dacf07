"""First layers, which read the image itself."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


def convolve_image(x: tf.Tensor, kernel: tf.Tensor, strides: int, padding: str) -> tf.Tensor:
    """A convolution. At stride 2 it moves each 2×2 pixels into channels first, which gives the same numbers.

    XNNPACK's int8 kernels take channels in eights, so on a grey image they would spend seven eighths on nothing.
    """
    if strides != 2 or any(side is None or side % 2 for side in x.shape[1:3]):
        return tf.nn.conv2d(x, kernel, strides, padding.upper())
    size, _, channels, filters = kernel.shape
    before, after = ((size - 2) // 2, (size - 1) // 2) if padding == "same" else (0, 0)
    margins = [before % 2, (size + before) % 2]
    half = (size + sum(margins)) // 2
    kernel = tf.reshape(tf.pad(kernel, [margins, margins, [0, 0], [0, 0]]), [half, 2, half, 2, channels, filters])
    kernel = tf.reshape(tf.transpose(kernel, [0, 2, 1, 3, 4, 5]), [half, half, 4 * channels, filters])
    x, border = tf.nn.space_to_depth(x, 2), [(before + 1) // 2, (after + 1) // 2]
    return tf.nn.conv2d(tf.pad(x, [[0, 0], border, border, [0, 0]]), kernel, 1, "VALID")


@keras.saving.register_keras_serializable("tfdefect")
class ImageConv(keras.layers.Conv2D):
    def convolution_op(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        return convolve_image(inputs, tf.convert_to_tensor(kernel), self.strides[0], self.padding)


def convolution_for(x: keras.KerasTensor, strides: int) -> type[keras.layers.Conv2D]:
    return ImageConv if strides == 2 and x.shape[-1] <= 3 else keras.layers.Conv2D


def _centred(kernel: tf.Tensor, size: int) -> tf.Tensor:
    """Not by `tf.pad`: the converter folds no operator whose result is large and over twice its inputs' size."""
    for axis in 0, 1:
        shape = [(size - side) // 2 if at == axis else side for at, side in enumerate(kernel.shape)]
        kernel = tf.concat([zeros := tf.zeros(shape, kernel.dtype), kernel, zeros], axis) if shape[axis] else kernel
    return kernel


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
        padded = [_centred(tf.convert_to_tensor(kernel), max(self.sizes)) for kernel in self.kernels]
        return convolve_image(x, tf.cast(tf.concat(padded, -1), x.dtype), self.strides, "same")

    def compute_output_shape(self, shape: tuple) -> tuple:
        height, width = (side and -(-side // self.strides) for side in shape[1:3])
        return shape[0], height, width, self.filters * len(self.sizes)
