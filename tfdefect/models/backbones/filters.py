"""Texture energies (after Laws) at three scales: features that need no downloaded weights."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor

from tfdefect.layers.precision import float_scope

SIDE, STRIDE = 4, 8


def _cosines() -> np.ndarray:
    """The 4×4 cosine basis without its constant, as a kernel [4, 4, 1, 15]."""
    waves = np.cos(np.pi * np.outer(np.arange(SIDE) + 0.5, np.arange(SIDE)) / SIDE)
    waves /= np.linalg.norm(waves, axis=0)
    return np.einsum("ya,xb->yxab", waves, waves).reshape(SIDE, SIDE, 1, -1)[..., 1:].astype(np.float32)


@keras.saving.register_keras_serializable("tfdefect")
class TextureEnergy(keras.layers.Layer):
    """For each 8×8 cell: its mean, lightest and darkest colour, and its mean response to each filter at each scale."""

    def call(self, x: tf.Tensor) -> tf.Tensor:
        with float_scope():
            maps = [tf.nn.avg_pool2d(x, STRIDE, STRIDE, "VALID")]
            halved = tf.nn.avg_pool2d(x, 2, 2, "VALID")
            maps += [tf.nn.max_pool2d(sign * halved, STRIDE // 2, STRIDE // 2, "VALID") for sign in (1.0, -1.0)]
            grey = tf.reduce_mean(x, -1, keepdims=True)
            for cell in 4, 2, 1:
                padded = tf.pad(grey, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
                maps.append(tf.nn.avg_pool2d(tf.abs(tf.nn.conv2d(padded, _cosines(), 2, "VALID")), cell, cell, "VALID"))
                grey = tf.nn.avg_pool2d(grey, 2, 2, "VALID")
            return tf.concat(maps, -1)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape[0], shape[1] // STRIDE, shape[2] // STRIDE, 3 * (shape[3] + SIDE**2 - 1)


def features(x: KerasTensor, **_: Any) -> list[KerasTensor]:
    return [TextureEnergy(name="screen_filters")(x)]
