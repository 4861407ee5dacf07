"""The three kinds of attention in the papers."""

from collections.abc import Sequence

from keras import KerasTensor, layers

from tfdefect.layers.blocks import conv_norm
from tfdefect.layers.resampling import Upsample


def attention_gate(skip: KerasTensor, coarse: KerasTensor, *, name: str) -> KerasTensor:
    """Weigh a skip connection by the decoder's features at half its size (Oktay et al., "Attention U-Net")."""
    width = skip.shape[-1]
    local = layers.Conv2D(width, 2, 2, use_bias=False, name=f"{name}_skip")(skip)
    context = layers.Conv2D(width, 1, name=f"{name}_coarse")(coarse)
    weight = layers.Conv2D(1, 1, activation="sigmoid", name=f"{name}_weight")(layers.ReLU()(local + context))
    return conv_norm(skip * Upsample(2)(weight), width, 1, name=f"{name}_out", activation=None)


def msca(x: KerasTensor, strips: Sequence[int] = (7, 11, 21), *, name: str) -> KerasTensor:
    """Multi-scale convolutional attention (Guo et al., "SegNeXt").

    It is quadratic in `x`: normalise before it, and keep a shortcut around it.
    """
    local = layers.DepthwiseConv2D(5, padding="same", name=f"{name}_local")(x)
    branches = [local]
    for length in strips:
        row = layers.DepthwiseConv2D((1, length), padding="same", name=f"{name}_row{length}")(local)
        branches.append(layers.DepthwiseConv2D((length, 1), padding="same", name=f"{name}_column{length}")(row))
    return layers.Conv2D(x.shape[-1], 1, name=f"{name}_mix")(layers.Add()(branches)) * x


def squeeze_excite(x: KerasTensor, ratio: int = 16, *, name: str) -> KerasTensor:
    """Weigh channels by their spatial means (Hu et al., "Squeeze-and-Excitation Networks")."""
    y = layers.GlobalAveragePooling2D(keepdims=True)(x)
    y = layers.Conv2D(max(x.shape[-1] // ratio, 1), 1, activation="relu", name=f"{name}_squeeze")(y)
    return x * layers.Conv2D(x.shape[-1], 1, activation="sigmoid", name=f"{name}_excite")(y)
