"""The ImageNet networks that can stand in for a paper's own encoder."""

import re
from collections.abc import Sequence

from keras import KerasTensor

from tfdefect.layers.blocks import conv_norm
from tfdefect.models.backbones.mobilenet import mobilenet_features
from tfdefect.models.backbones.resnet import resnet_features
from tfdefect.models.registry import MOBILENET, RESNET_WIDTHS, Encoder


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


def timm_name(name: str) -> str | None:
    """What timm calls one of our layers, if it is an encoder's."""
    match = re.search(r"(?:resnet|mobilenet)\.(.+)", name)
    return match[1] if match else None


def stage_of(timm_name: str) -> int:
    """0 for the stem."""
    match = re.match(r"layer(\d)|blocks\.(\d)", timm_name)
    return 0 if not match else int(match[1] or int(match[2]) + 1)
