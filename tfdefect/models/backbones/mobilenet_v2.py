"""MobileNetV2 (Sandler et al.) as far as stride 16, for use frozen: each batch normalisation is folded in."""

from collections.abc import Mapping

import keras
import numpy as np
from keras import KerasTensor, layers

from tfdefect.layers.stem import convolution_for
from tfdefect.models.backbones.resnet import pad_evenly
from tfdefect.models.weights import keras_kernel

STAGES = (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1)
"""After the first, each stage's width, blocks and stride."""
EXPANSION = 6
NORMS = {"conv_stem": "bn1", "blocks.0.0.conv_dw": "bn1", "blocks.0.0.conv_pw": "bn2"}
BLOCK_NORMS = {"conv_pw": "bn1", "conv_dw": "bn2", "conv_pwl": "bn3"}
PREFIX = "screen_"


def _pointwise(x: KerasTensor, width: int, activation: str | None, name: str) -> KerasTensor:
    return layers.Conv2D(width, 1, activation=activation, kernel_initializer="zeros", name=PREFIX + name)(x)


def _depthwise(x: KerasTensor, strides: int, name: str) -> KerasTensor:
    x, padding = pad_evenly(x, 3, strides)
    options = {"activation": "relu6", "depthwise_initializer": "zeros", "name": PREFIX + name}
    return layers.DepthwiseConv2D(3, strides, padding, **options)(x)


def features(x: KerasTensor) -> list[KerasTensor]:
    """The maps at strides 8 and 16."""
    x, padding = pad_evenly(x, 3, 2)
    x = convolution_for(x, 2)(32, 3, 2, padding, activation="relu6", name=f"{PREFIX}conv_stem")(x)
    x = _pointwise(_depthwise(x, 1, "blocks.0.0.conv_dw"), 16, None, "blocks.0.0.conv_pw")
    maps = []
    for stage, (width, blocks, strides) in enumerate(STAGES, 1):
        for number in range(blocks):
            name = f"blocks.{stage}.{number}"
            y = _pointwise(x, EXPANSION * x.shape[-1], "relu6", f"{name}.conv_pw")
            y = _pointwise(_depthwise(y, 1 if number else strides, f"{name}.conv_dw"), width, None, f"{name}.conv_pwl")
            x = x + y if number else y
        maps.append(x)
    return [maps[1], maps[3]]


def load(model: keras.Model, source: Mapping[str, np.ndarray]) -> None:
    """Take timm's `mobilenetv2_100` weights."""
    for layer in (layer for layer in model.layers if layer.weights):
        name = layer.name.removeprefix(PREFIX)
        *block, convolution = name.split(".")
        norm = ".".join([*block, NORMS.get(name) or BLOCK_NORMS[convolution]])
        scale = source[f"{norm}.weight"] / np.sqrt(source[f"{norm}.running_var"] + 1e-5)
        kernel = source[f"{name}.weight"] * scale[:, None, None, None]
        if isinstance(layer, layers.DepthwiseConv2D):
            kernel = kernel.transpose(2, 3, 0, 1)
        else:
            kernel = keras_kernel(kernel, grey=name == "conv_stem" and model.input.shape[-1] == 1)
        layer.set_weights([kernel, source[f"{norm}.bias"] - source[f"{norm}.running_mean"] * scale])
