"""The screen's own layers. Each reads the encoder's maps, the finest first."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import keras
import tensorflow as tf

from tfdefect.layers.precision import float_scope
from tfdefect.tasks.screen.novelty import SHARPNESS


def resize(x: tf.Tensor, size: Sequence[int]) -> tf.Tensor:
    """Bilinear, after averaging whole blocks where it would skip pixels."""
    steps = [max(side // wanted, 1) for side, wanted in zip(x.shape[1:3], size, strict=True)]
    if max(steps) > 1:
        x = tf.nn.avg_pool2d(x, steps, steps, "SAME")
    return x if tuple(x.shape[1:3]) == tuple(size) else tf.image.resize(x, size)


def blur(x: tf.Tensor) -> tf.Tensor:
    """The mean of each cell's neighbours within the map, so that an edge or a corner is not thinned out."""
    return tf.nn.avg_pool2d(x, 3, 1, "SAME")


@keras.saving.register_keras_serializable("tfdefect")
class Stretch(keras.layers.Layer):
    def __init__(self, height: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.height, self.width = height, width

    def call(self, x: tf.Tensor) -> tf.Tensor:
        with float_scope():
            return resize(x, (self.height, self.width))

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape[0], self.height, self.width, shape[3]


@keras.saving.register_keras_serializable("tfdefect")
class Memory(keras.layers.Layer):
    """How far each cell is from the nearest of some stored ones (Roth et al., "Towards Total Recall in Industrial
    Anomaly Detection"). It reads the first `levels` maps. The search is a 1×1 convolution and a maximum.
    """

    def __init__(self, patches: int, dimensions: int, levels: int, pooled: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.patches, self.dimensions, self.levels, self.pooled = patches, dimensions, levels, pooled

    def build(self, shapes: list[tuple]) -> None:
        channels = sum(shape[-1] for shape in shapes[: self.levels])
        kept = min(self.dimensions, channels)
        self.axes = self.add_weight(name="axes", shape=(1, 1, channels, kept), initializer="zeros")
        self.centre = self.add_weight(name="centre", shape=(kept,), initializer="zeros")
        self.stored = self.add_weight(name="stored", shape=(1, 1, kept, self.patches), initializer="zeros")

    def _smoothed(self, maps: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        return [blur(x) if self.pooled else x for x in maps[: self.levels]]

    def describe(self, maps: Sequence[tf.Tensor]) -> tf.Tensor:
        """Every map's channels for each of the finest cells."""
        return tf.concat([resize(x, maps[0].shape[1:3]) for x in self._smoothed(maps)], -1)

    def _points(self, maps: Sequence[tf.Tensor]) -> tf.Tensor:
        """`describe` along the axes. Projecting a coarse map before it is enlarged takes a quarter of the work."""
        axes = tf.split(self.axes.value, [x.shape[-1] for x in maps[: self.levels]], 2)
        finest, *coarser = (tf.nn.conv2d(x, own, 1, "VALID") for x, own in zip(self._smoothed(maps), axes, strict=True))
        return sum((resize(x, finest.shape[1:3]) for x in coarser), tf.nn.bias_add(finest, -self.centre.value))

    def distances(self, maps: Sequence[tf.Tensor], barred: tf.Tensor | None = None) -> tf.Tensor:
        """Squared and smoothed. `barred` is added to the distance to each stored cell."""
        with float_scope():
            points, squares = self._points(maps), tf.reduce_sum(tf.square(self.stored.value), [0, 1, 2])
        # Only the greatest nearness counts, so the floor saves int8's levels for those that can be it.
        # Whatever passes the calibrated range is cut short, and so seems further away than it is.
        floor = tf.reduce_min(squares)
        nearness = tf.nn.bias_add(tf.nn.conv2d(points, self.stored.value, 1, "VALID"), floor - squares / 2)
        nearest = tf.reduce_max(tf.nn.relu(nearness) if barred is None else nearness - barred, -1, keepdims=True)
        with float_scope():
            return blur(tf.nn.relu(tf.reduce_sum(points * points, -1, keepdims=True) - 2 * (nearest - floor)))

    def call(self, maps: list[tf.Tensor]) -> tf.Tensor:
        distances = self.distances(maps)
        with float_scope():
            odds = reduce(tf.multiply, [distances] * SHARPNESS)  # XNNPACK has no power
            return odds / (1 + odds)

    def compute_output_shape(self, shapes: list[tuple]) -> tuple:
        return *shapes[0][:3], 1


@keras.saving.register_keras_serializable("tfdefect")
class Head(keras.layers.Layer):
    """For each cell, the logit that it makes the part defective, then those of the background and of each class."""

    use_bias = False
    """Its biases are weights of their own, so Muon takes its wide kernels."""

    def __init__(self, width: int, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.classes = width, classes

    def build(self, shapes: list[tuple]) -> None:
        def kernel(name: str, size: int, inputs: int, outputs: int) -> keras.Variable:
            return self.add_weight(name=name, shape=(size, size, inputs, outputs), initializer="lecun_uniform")

        self.entries = [kernel(f"entry{level}", 1, shape[-1], self.width) for level, shape in enumerate(shapes)]
        self.hidden, self.last = (
            kernel("hidden", 3, self.width, self.width),
            kernel("last", 1, self.width, 2 + self.classes),
        )
        self.entry_bias = self.add_weight(name="entry_bias", shape=(self.width,), initializer="zeros")
        self.hidden_bias = self.add_weight(name="hidden_bias", shape=(self.width,), initializer="zeros")
        start = keras.initializers.Constant([-2.0, 3.0] + [0.0] * self.classes)
        self.last_bias = self.add_weight(name="last_bias", shape=(2 + self.classes,), initializer=start)

    def call(self, maps: list[tf.Tensor]) -> tf.Tensor:
        x, *coarser = (tf.nn.conv2d(x, entry.value, 1, "VALID") for x, entry in zip(maps, self.entries, strict=True))
        x = tf.nn.bias_add(x, self.entry_bias.value)
        x = tf.nn.relu(sum((resize(y, x.shape[1:3]) for y in coarser), x))
        x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, self.hidden.value, 1, "SAME"), self.hidden_bias.value))
        with float_scope():
            return tf.nn.bias_add(tf.nn.conv2d(x, self.last.value, 1, "VALID"), self.last_bias.value)

    def compute_output_shape(self, shapes: list[tuple]) -> tuple:
        return *shapes[0][:3], 2 + self.classes
