"""Moving weights in and out of a network by name."""

from collections.abc import Collection, Mapping

import keras
import numpy as np

from tfdefect.layers import RepresentativeBatchNorm
from tfdefect.models.backbones.published import published

TORCH_NAMES = {
    "kernel": "weight",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}
FRESH_RBN_GAIN = 0.7310586


def leaves(model: keras.Model) -> list[keras.Layer]:
    return [leaf for layer in model.layers for leaf in (leaves(layer) if isinstance(layer, keras.Model) else [layer])]


def named_weights(model: keras.Model) -> dict[str, keras.Variable]:
    return {f"{layer.name}/{weight.name}": weight for layer in leaves(model) for weight in layer.weights}


def get_weights(model: keras.Model) -> dict[str, np.ndarray]:
    return {name: weight.numpy() for name, weight in named_weights(model).items()}


def set_weights(model: keras.Model, values: Mapping[str, np.ndarray]) -> None:
    for name, weight in named_weights(model).items():
        weight.value.assign(values[name])


def inherit_weights(
    model: keras.Model, values: Mapping[str, np.ndarray], old_classes: int, classes: int, pixel_major: Collection[str]
) -> None:
    """Start from another run's weights. Outputs for classes that it did not know keep their fresh values."""
    for name, weight in named_weights(model).items():
        old, new = values[name], weight.numpy()
        if name.partition("/")[0] in pixel_major:
            new.reshape(*new.shape[:-1], -1, classes)[..., :old_classes] = old.reshape(*old.shape[:-1], -1, old_classes)
        else:
            new[tuple(map(slice, old.shape))] = old
        weight.assign(new)


def keras_kernel(kernel: np.ndarray, grey: bool = False) -> np.ndarray:
    """PyTorch's convolution kernel in Keras' order. A `grey` one reads an image whose R, G and B are the same."""
    kernel = kernel.transpose(2, 3, 1, 0)
    return kernel.sum(2, keepdims=True) if grey else kernel


def fresh_gain(layer: keras.Layer) -> float:
    """What a normalisation that has not trained multiplies its gamma by."""
    return FRESH_RBN_GAIN if isinstance(layer, RepresentativeBatchNorm) else 1.0


def load_pretrained(model: keras.Model, source: Mapping[str, np.ndarray]) -> int:
    """Copy a timm or torchvision network into each encoder layer whose shapes agree. Returns how many did."""
    loaded = 0
    for layer in leaves(model):
        if not (place := published(layer)):
            continue
        weights = [weight for weight in layer.weights if weight.name in TORCH_NAMES]
        values = [source.get(f"{place.name}.{TORCH_NAMES[weight.name]}", np.zeros(0)) for weight in weights]
        if isinstance(layer, keras.layers.DepthwiseConv2D) and values[0].ndim == 4:
            values = [values[0].transpose(2, 3, 0, 1)]
        elif values[0].ndim == 4:
            values = [keras_kernel(values[0], grey=weights[0].shape[2] == 1)]
        values[0] = values[0] / fresh_gain(layer)
        if all(weight.shape == value.shape for weight, value in zip(weights, values, strict=True)):
            for weight, value in zip(weights, values, strict=True):
                weight.assign(value)
            loaded += 1
    return loaded


def freeze_encoder(model: keras.Model, stages: int) -> None:
    """Fix an encoder's stem and first stages, statistics included. They then need no backward pass.

    Its depthwise kernels are fixed too: they are few, and their gradients are slow on a CPU.
    """
    for layer in leaves(model):
        if stages and (place := published(layer)):
            layer.trainable = place.stage > stages and not isinstance(layer, keras.layers.DepthwiseConv2D)
