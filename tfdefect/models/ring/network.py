"""Shi and Chen, "Application of an improved YOLOv3 to workpiece defect detection".

Darknet53 with heads at strides 4 and 8. Ours: the stages at 16 and 32 stay, and feed the top-down path.
"""

from collections.abc import Sequence

import keras
from keras import KerasTensor, layers

from tfdefect.layers import Upsample
from tfdefect.layers.blocks import conv_norm, predictor
from tfdefect.models.backbones.encoders import encoder_features
from tfdefect.models.registry import Encoder

ANCHORS_PER_HEAD = 3


def darknet(
    x: KerasTensor,
    widths: Sequence[int] = (64, 128, 256, 512, 1024),
    units: Sequence[int] = (1, 2, 8, 8, 4),
    stem_width: int = 32,
    activation: str = "leaky",
) -> list[KerasTensor]:
    """One map per width, at strides 2, 4, ... The defaults are Darknet53; `stem_width` 0 skips its full-size layer."""
    if stem_width:
        x = conv_norm(x, stem_width, name="dark_stem", activation=activation)
    features = []
    for stage, (width, count) in enumerate(zip(widths, units, strict=True)):
        x = conv_norm(x, width, 3, 2, name=f"dark{stage}", activation=activation)
        for number in range(count):
            y = conv_norm(x, width // 2, 1, name=f"dark{stage}_{number}a", activation=activation)
            x = x + conv_norm(y, width, name=f"dark{stage}_{number}b", activation=activation)
        features.append(x)
    return features


def yolov3(
    channels: int,
    classes: int,
    *,
    strides: Sequence[int] = (4, 8),
    widths: Sequence[int] = (64, 128, 256, 512, 1024),
    units: Sequence[int] = (1, 2, 8, 8, 4),
    stem_width: int = 32,
    neck_widths: Sequence[int] = (64, 128, 256, 512),
    neck_pairs: int = 2,
    activation: str = "leaky",
    encoder: Encoder = 0,
) -> keras.Model:
    """For each stride S: `boxS` [N, h, w, 3·4], `objectS` [N, h, w, 3] and `classS` [N, h, w, classes·3].

    They are separate so that int8 gives each a scale of its own.
    """
    image = keras.Input((None, None, channels))
    if encoder:
        features = encoder_features(image, encoder, len(neck_widths))
    else:
        features = darknet(image, widths, units, stem_width, activation)
    outputs, above = {}, None
    for level in reversed(range(min(strides).bit_length() - 2, len(features))):
        stride, width, x = 2 << level, neck_widths[level - 1], features[level]
        if above is not None:
            above = conv_norm(above, width, 1, name=f"lateral{stride}", activation=activation)
            x = layers.Concatenate()([Upsample(2, "nearest")(above), x])
        x = conv_norm(x, width, 1, name=f"neck{stride}", activation=activation)
        for number in range(neck_pairs):
            x = conv_norm(x, 2 * width, name=f"neck{stride}_{number}a", activation=activation)
            x = conv_norm(x, width, 1, name=f"neck{stride}_{number}b", activation=activation)
        above = x
        if stride in strides:
            x = conv_norm(x, 2 * width, name=f"head{stride}", activation=activation)
            for kind, count, bias in ("box", 4, 0.0), ("object", 1, -4.0), ("class", classes, 0.0):
                name = f"{kind}{stride}"
                outputs[name] = predictor(x, count * ANCHORS_PER_HEAD, name=f"{name}_logits", bias=bias, deviation=0.01)
    return keras.Model(image, outputs, name="yolov3")
