"""Shi and Chen, "Application of an improved YOLOv3 to workpiece defect detection".

Darknet53 with heads at strides 4 and 8. Ours: the stages at 16 and 32 stay, and feed the top-down path.
"""

import keras
from keras import KerasTensor, layers

from tfdefect.layers import Upsample
from tfdefect.layers.blocks import conv_norm, predictor
from tfdefect.models.backbones.encoders import encoder_features
from tfdefect.models.ring.settings import ANCHORS_PER_HEAD, YoloNetwork


def darknet(x: KerasTensor, settings: YoloNetwork) -> list[KerasTensor]:
    """One map per width, at strides 2, 4, ... The `paper` size is Darknet53."""
    features, activation = [], settings.activation
    if settings.stem_width:
        x = conv_norm(x, settings.stem_width, name="dark_stem", activation=activation)
    for stage, (width, count) in enumerate(zip(settings.widths, settings.units, strict=True)):
        x = conv_norm(x, width, 3, 2, name=f"dark{stage}", activation=activation)
        for number in range(count):
            y = conv_norm(x, width // 2, 1, name=f"dark{stage}_{number}a", activation=activation)
            x = x + conv_norm(y, width, name=f"dark{stage}_{number}b", activation=activation)
        features.append(x)
    return features


def yolov3(channels: int, classes: int, settings: YoloNetwork) -> keras.Model:
    """For each stride S: `boxS` [N, h, w, 3·4], `objectS` [N, h, w, 3] and `classS` [N, h, w, classes·3].

    They are separate so that int8 gives each a scale of its own.
    """
    image, strides, activation = keras.Input((None, None, channels)), settings.strides or [4, 8], settings.activation
    if settings.encoder:
        features = encoder_features(image, settings.encoder, len(settings.neck_widths))
    else:
        features = darknet(image, settings)
    outputs, above = {}, None
    for level in reversed(range(min(strides).bit_length() - 2, len(features))):
        stride, width, x = 2 << level, settings.neck_widths[level - 1], features[level]
        if above is not None:
            above = conv_norm(above, width, 1, name=f"lateral{stride}", activation=activation)
            x = layers.Concatenate()([Upsample(2, "nearest")(above), x])
        x = conv_norm(x, width, 1, name=f"neck{stride}", activation=activation)
        for number in range(settings.neck_pairs):
            x = conv_norm(x, 2 * width, name=f"neck{stride}_{number}a", activation=activation)
            x = conv_norm(x, width, 1, name=f"neck{stride}_{number}b", activation=activation)
        above = x
        if stride in strides:
            x = conv_norm(x, 2 * width, name=f"head{stride}", activation=activation)
            for kind, count, bias in ("box", 4, 0.0), ("object", 1, -4.0), ("class", classes, 0.0):
                name = f"{kind}{stride}"
                outputs[name] = predictor(x, count * ANCHORS_PER_HEAD, name=f"{name}_logits", bias=bias, deviation=0.01)
    return keras.Model(image, outputs, name="yolov3")
