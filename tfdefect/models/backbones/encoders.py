"""The ImageNet networks that can stand in for a paper's own encoder."""

from collections.abc import Sequence

from keras import KerasTensor

from tfdefect.layers.blocks import conv_norm
from tfdefect.models.backbones.mobilenet import mobilenet_features
from tfdefect.models.backbones.resnet import resnet_features
from tfdefect.models.settings import MOBILENET, RESNET_WIDTHS, Encoder


def encoder_features(x: KerasTensor, encoder: Encoder, stages: int, prefix: str = "") -> list[KerasTensor]:
    """The stem's map at stride 2, then one map for each of the first `stages`, at strides 4, 8, ..."""
    if encoder == MOBILENET:
        return mobilenet_features(x, stages, f"{prefix}mobilenet")
    return resnet_features(x, int(encoder), RESNET_WIDTHS[:stages], f"{prefix}resnet")


def projected_features(x: KerasTensor, encoder: Encoder, widths: Sequence[int], name: str) -> list[KerasTensor]:
    """An encoder's maps at strides 2, 4, ..., narrowed to `widths`; later stages are left out."""
    features = encoder_features(x, encoder, len(widths) - 1, f"{name}_")
    return [
        conv_norm(f, w, 1, name=f"{name}_project{i}") for i, (f, w) in enumerate(zip(features, widths, strict=False))
    ]
