"""The three kinds of attention in the papers."""

from collections.abc import Sequence

import keras
import tensorflow as tf
from keras import KerasTensor, layers

from tfdefect.layers.blocks import conv_norm
from tfdefect.layers.resampling import Upsample

SHORT_STRIP = 7


def attention_gate(skip: KerasTensor, coarse: KerasTensor, *, name: str) -> KerasTensor:
    """Weigh a skip connection by the decoder's features at half its size (Oktay et al., "Attention U-Net")."""
    width = skip.shape[-1]
    local = layers.Conv2D(width, 2, 2, use_bias=False, name=f"{name}_skip")(skip)
    context = layers.Conv2D(width, 1, name=f"{name}_coarse")(coarse)
    weight = layers.Conv2D(1, 1, activation="sigmoid", name=f"{name}_weight")(layers.ReLU()(local + context))
    return conv_norm(skip * Upsample(2)(weight), width, 1, name=f"{name}_out", activation=None)


@keras.saving.register_keras_serializable("tfdefect")
class Strip(layers.DepthwiseConv2D):
    """A depthwise 1×k or k×1 with `same` padding.

    oneDNN has a fast gradient for a long kernel only if it is a column without padding, so training makes it one. That
    gives the same numbers, for a 1×21 over ten times as fast.
    """

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        length, across = max(self.kernel_size), self.kernel_size[0] == 1
        if not training or length <= SHORT_STRIP:
            return super().call(x)
        x = tf.pad(tf.transpose(x, [0, 2, 1, 3]) if across else x, [[0, 0], [length // 2] * 2, [0, 0], [0, 0]])
        x = tf.nn.depthwise_conv2d(x, tf.reshape(self.kernel, [length, 1, -1, 1]), [1] * 4, "VALID") + self.bias
        return tf.transpose(x, [0, 2, 1, 3]) if across else x


def msca(x: KerasTensor, strips: Sequence[int] = (7, 11, 21), *, name: str) -> KerasTensor:
    """Multi-scale convolutional attention (Guo et al., "SegNeXt").

    It is quadratic in `x`: normalise before it, and keep a shortcut around it.
    """
    local = layers.DepthwiseConv2D(5, padding="same", name=f"{name}_local")(x)
    branches = [local]
    for length in strips:
        row = Strip((1, length), padding="same", name=f"{name}_row{length}")(local)
        branches.append(Strip((length, 1), padding="same", name=f"{name}_column{length}")(row))
    return layers.Conv2D(x.shape[-1], 1, name=f"{name}_mix")(layers.Add()(branches)) * x


def squeeze_excite(x: KerasTensor, ratio: int = 16, *, name: str) -> KerasTensor:
    """Weigh channels by their spatial means (Hu et al., "Squeeze-and-Excitation Networks")."""
    y = layers.GlobalAveragePooling2D(keepdims=True)(x)
    y = layers.Conv2D(max(x.shape[-1] // ratio, 1), 1, activation="relu", name=f"{name}_squeeze")(y)
    return x * layers.Conv2D(x.shape[-1], 1, activation="sigmoid", name=f"{name}_excite")(y)
