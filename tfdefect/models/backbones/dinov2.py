"""DINOv2-small (Oquab et al., "DINOv2: Learning Robust Visual Features without Supervision"), for use frozen.

Every scale and shift is folded into the product beside it, and GELU is its tanh form, which TFLite has built in.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor

from tfdefect.layers.precision import int8_weights_scope
from tfdefect.models.weights import keras_kernel

PATCH, WIDTH, HEADS = 14, 384, 6
PRODUCTS = {
    "attend": (WIDTH, 3 * WIDTH),
    "mix": (WIDTH, WIDTH),
    "widen": (WIDTH, 4 * WIDTH),
    "narrow": (4 * WIDTH, WIDTH),
}


def _standardise(x: tf.Tensor) -> tf.Tensor:
    x -= tf.reduce_mean(x, -1, keepdims=True)
    return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-6)


@keras.saving.register_keras_serializable("tfdefect")
class Dinov2(keras.layers.Layer):
    """From images of one size to the standardised maps after each of the blocks `taps`, counted from 1."""

    def __init__(self, taps: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.taps = list(taps)

    def build(self, shape: tuple) -> None:
        self.grid = shape[1] // PATCH, shape[2] // PATCH
        shapes = {"patch": (PATCH, PATCH, shape[3], WIDTH), "position": (*self.grid, WIDTH), "token": (1, 1, WIDTH)}
        for block in range(max(self.taps)):
            for name, size in PRODUCTS.items():
                shapes |= {f"{name}{block}": size, f"{name}{block}_bias": size[1:]}
        self.parts = {
            name: self.add_weight(name=name, shape=size, initializer="zeros") for name, size in shapes.items()
        }

    def call(self, images: tf.Tensor) -> list[tf.Tensor]:
        tokens = 1 + self.grid[0] * self.grid[1]

        def product(x: tf.Tensor, name: str) -> tf.Tensor:
            return tf.nn.bias_add(x @ self.parts[name].value, self.parts[f"{name}_bias"].value)

        def attend(x: tf.Tensor) -> tf.Tensor:
            queries, keys, values = (
                tf.transpose(tf.reshape(part, [-1, tokens, HEADS, WIDTH // HEADS]), [0, 2, 1, 3])
                for part in tf.split(x, 3, -1)
            )
            mixed = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True)) @ values
            return tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, WIDTH])

        with int8_weights_scope():
            x = tf.nn.conv2d(images, self.parts["patch"].value, PATCH, "VALID") + self.parts["position"].value
            x = tf.reshape(x, [-1, tokens - 1, WIDTH])
            x, maps = tf.reshape(tf.concat([x[:, :1] * 0 + self.parts["token"].value, x], 1), [-1, WIDTH]), []
            standard = _standardise(x)
            for block in range(max(self.taps)):
                x += product(attend(product(standard, f"attend{block}")), f"mix{block}")
                x += product(tf.nn.gelu(product(_standardise(x), f"widen{block}"), True), f"narrow{block}")
                standard = _standardise(x)
                if block + 1 in self.taps:
                    maps.append(tf.reshape(tf.reshape(standard, [-1, tokens, WIDTH])[:, 1:], [-1, *self.grid, WIDTH]))
            return maps

    def compute_output_shape(self, shape: tuple) -> list[tuple]:
        return [(shape[0], shape[1] // PATCH, shape[2] // PATCH, WIDTH)] * len(self.taps)


def features(x: KerasTensor, blocks: int) -> list[KerasTensor]:
    """The maps half way through the first `blocks`, and after them."""
    return Dinov2(sorted({max(blocks // 2, 1), blocks}), name="screen_dinov2")(x)


def load(model: keras.Model, source: Mapping[str, np.ndarray]) -> None:
    """Take the weights of `facebook/dinov2-small`."""
    layer, positions = model.get_layer("screen_dinov2"), source["embeddings.position_embeddings"][0]
    side, patch = round((len(positions) - 1) ** 0.5), "embeddings.patch_embeddings.projection"
    planes = positions[1:].T.reshape(WIDTH, side, side)
    resized = np.stack([cv2.resize(plane, layer.grid[::-1], interpolation=cv2.INTER_CUBIC) for plane in planes], -1)
    values = {
        "patch": keras_kernel(source[f"{patch}.weight"], grey=model.input.shape[-1] == 1),
        "position": resized + source[f"{patch}.bias"],
        "token": source["embeddings.cls_token"] + positions[0],
    }
    for block in range(max(layer.taps)):
        own = {
            key.split(".", 3)[3]: value for key, value in source.items() if key.startswith(f"encoder.layer.{block}.")
        }
        for kind in "weight", "bias":
            query, key, value = (own[f"attention.attention.{part}.{kind}"] for part in ("query", "key", "value"))
            own[f"attend.{kind}"] = np.concatenate([query * (WIDTH // HEADS) ** -0.5, key, value])
        for name, stored, norm in ("attend", "attend", "norm1"), ("widen", "mlp.fc1", "norm2"):
            values[f"{name}{block}"] = (own[f"{stored}.weight"] * own[f"{norm}.weight"]).T
            values[f"{name}{block}_bias"] = own[f"{stored}.bias"] + own[f"{stored}.weight"] @ own[f"{norm}.bias"]
        for name, stored, scale in (
            ("mix", "attention.output.dense", "layer_scale1"),
            ("narrow", "mlp.fc2", "layer_scale2"),
        ):
            values[f"{name}{block}"] = own[f"{stored}.weight"].T * own[f"{scale}.lambda1"]
            values[f"{name}{block}_bias"] = own[f"{stored}.bias"] * own[f"{scale}.lambda1"]
    for name, weight in layer.parts.items():
        weight.assign(values[name])
