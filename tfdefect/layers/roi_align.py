"""Aligned RoIAlign from gathers, so that it compiles under XLA and converts to builtin TFLite operators."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdefect.layers.precision import float_scope


@keras.saving.register_keras_serializable("tfdefect")
class RoIAlign(keras.layers.Layer):
    """Pool boxes [N, R, 4], in input pixels, from one or several maps to [N·R, size, size, C].

    Call it on `[*maps, boxes]`. With several maps, of strides 4, 8, ..., a box of side sqrt(wh) reads level
    floor(4 + log2(side / canonical)), where level 2 has stride 4. Each cell averages `samples`² bilinear samples.
    """

    def __init__(
        self, size: int, strides: Sequence[int] = (1,), samples: int = 1, canonical: float = 224, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.size, self.strides, self.samples, self.canonical = size, list(strides), samples, canonical

    def call(self, inputs: list[tf.Tensor]) -> tf.Tensor:
        *maps, boxes = inputs
        with float_scope():
            boxes = tf.stop_gradient(boxes)
            area = (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])
            limits = [(self.canonical * stride / 16) ** 2 for stride in self.strides[1:]]
            level = sum((tf.cast(area >= limit, tf.int32) for limit in limits), tf.zeros_like(area, tf.int32))
            pooled = sample_boxes(maps, self.strides, boxes, level, self.size * self.samples)
            return tf.nn.avg_pool2d(pooled, self.samples, self.samples, "VALID") if self.samples > 1 else pooled

    def compute_output_shape(self, shapes: list[tuple]) -> tuple:
        return None, self.size, self.size, shapes[0][-1]


def sample_boxes(
    maps: Sequence[tf.Tensor], strides: Sequence[int], boxes: tf.Tensor, level: tf.Tensor, size: int
) -> tf.Tensor:
    """Bilinear samples at the centres of a size × size grid over each box, from the map that `level` [N, R] names."""
    channels, (images, count) = maps[0].shape[-1], keras.ops.shape(boxes)[:2]
    heights, widths = np.array([feature.shape[1:3] for feature in maps], np.int32).T
    starts = np.cumsum([0, *(heights * widths)], dtype=np.int32)
    rows = [tf.reshape(feature, [-1, feature.shape[1] * feature.shape[2], channels]) for feature in maps]
    table = tf.reshape(tf.concat(rows, 1), [-1, channels])

    def per_box(values: np.ndarray) -> tf.Tensor:
        return tf.reshape(tf.gather(values, level), [-1, 1])

    boxes = tf.reshape(boxes, [-1, 4]) / per_box(np.array(strides, np.float32))
    steps = (np.arange(size, dtype=np.float32) + 0.5) / size

    def neighbours(low: tf.Tensor, high: tf.Tensor, cells: tf.Tensor) -> list[tuple[tf.Tensor, tf.Tensor]]:
        position = tf.clip_by_value(low + (high - low) * steps - 0.5, 0.0, tf.cast(cells - 1, tf.float32))
        before = tf.floor(position)
        index = tf.maximum(tf.cast(before, tf.int32), 0)  # a NaN must reach the loss, not the gather
        return [(index, 1 - position + before), (tf.minimum(index + 1, cells - 1), position - before)]

    width = per_box(widths)
    first = per_box(starts) + tf.reshape(tf.range(images * count) // count * starts[-1], [-1, 1])
    corners = [
        tf.gather(table, (first + y * width)[:, :, None] + x[:, None])
        * (y_share[:, :, None] * x_share[:, None])[..., None]
        for y, y_share in neighbours(boxes[:, 1:2], boxes[:, 3:4], per_box(heights))
        for x, x_share in neighbours(boxes[:, 0:1], boxes[:, 2:3], width)
    ]
    return corners[0] + corners[1] + corners[2] + corners[3]
