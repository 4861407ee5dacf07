"""Small arrangements of layers that several networks share. Each maps tensors to a tensor.

Every layer with weights is named, because a run stores its weights by name.
"""

from typing import Any

import keras
from keras import KerasTensor, layers

from tfdefect.layers.normalisation import BatchNorm
from tfdefect.layers.stem import convolution_for


def activate(x: KerasTensor, activation: str | None) -> KerasTensor:
    if activation == "leaky":
        return layers.LeakyReLU(0.1)(x)  # Darknet's slope, not Keras' default
    return layers.Activation(activation)(x) if activation else x


def conv_norm(
    x: KerasTensor,
    filters: int,
    size: int = 3,
    strides: int = 1,
    *,
    name: str,
    activation: str | None = "relu",
    gamma: float = 1.0,
    transposed: bool = False,
) -> KerasTensor:
    """Xavier-initialised convolution, batch normalisation and activation."""
    convolution = layers.Conv2DTranspose if transposed else convolution_for(x, strides)
    x = convolution(filters, size, strides, padding="same", use_bias=False, name=name)(x)
    return activate(BatchNorm(gamma=gamma, name=f"{name}_norm")(x), activation)


def predictor(x: KerasTensor, filters: int, *, name: str, bias: Any = 0.0, deviation: float = 0.0) -> KerasTensor:
    """The 1×1 convolution that gives logits. Its kernel is Xavier unless a normal `deviation` is given."""
    kernel = keras.initializers.RandomNormal(0, deviation) if deviation else "glorot_uniform"
    start = keras.initializers.Constant(bias)
    return layers.Conv2D(filters, 1, kernel_initializer=kernel, bias_initializer=start, name=name)(x)


def residual(x: KerasTensor, *, name: str) -> KerasTensor:
    """Two convolutions with a shortcut around them."""
    y = conv_norm(x, x.shape[-1], name=f"{name}_a")
    y = conv_norm(y, x.shape[-1], name=f"{name}_b", activation=None, gamma=0.3)
    return activate(layers.Add()([x, y]), "relu")
