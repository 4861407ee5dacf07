"""The five networks of Ren, Li and Dai's paper on phone-screen scratches.

`mask` holds sigmoid logits, one channel per class (the paper has one class), and `defective` a logit per image.
Ours: the classifier pools to a fixed grid, so that any tile size works; with `stem_stride` 2 the network works at
half size, and its last layer gives four pixels per cell.
"""

from collections.abc import Sequence
from typing import Any

import keras
from keras import KerasTensor, layers

from tfdefect.layers import GridPool, Upsample, attention_gate
from tfdefect.layers.blocks import conv_norm, predictor, residual
from tfdefect.models.backbones.encoders import projected_features
from tfdefect.models.registry import Encoder

SIGMOID_BIAS = -4.0
"""Every pixel starts out almost surely clean, as almost every pixel is."""


def _convolutions(x: KerasTensor, width: int, count: int, activation: str, name: str) -> KerasTensor:
    for number in range(count):
        x = conv_norm(x, width, name=f"{name}_{number}", activation=activation)
    return x


def _encode(
    x: KerasTensor, widths: Sequence[int], stem_stride: int, activation: str, encoder: Encoder, name: str
) -> list[KerasTensor]:
    if encoder:
        return projected_features(x, encoder, widths, name)
    if stem_stride == 1:
        features = [_convolutions(x, widths[0], 2, activation, f"{name}_down0")]
    else:
        features = [
            conv_norm(x, widths[0], 2 * stem_stride + 2, stem_stride, name=f"{name}_stem", activation=activation)
        ]
    for level, width in enumerate(widths[1:], 1):
        features.append(_convolutions(layers.MaxPooling2D()(features[-1]), width, 2, activation, f"{name}_down{level}"))
    return features


def _unet(
    image: KerasTensor,
    classes: int,
    *,
    transposed: bool = False,
    attention: bool = True,
    widths: Sequence[int] = (32, 64, 128, 256, 512),
    stem_stride: int = 1,
    decoder_convolutions: int = 2,
    activation: str = "elu",
    encoder: Encoder = 0,
) -> tuple[KerasTensor, KerasTensor, KerasTensor, int]:
    """The mask logits, the last encoder and decoder features, and the ratio of those two's sizes."""
    *skips, deepest = _encode(image, widths, stem_stride, activation, encoder, "unet")
    x = deepest
    for level, skip in reversed(list(enumerate(skips))):
        width, name = skip.shape[-1], f"unet_up{level}"
        if attention:
            skip = attention_gate(skip, x, name=f"{name}_gate")
        if transposed:
            x = conv_norm(x, width, 2, 2, name=name, activation=activation, transposed=True)
        elif decoder_convolutions > 1:
            x = conv_norm(Upsample(2)(x), width, name=name, activation=activation)
        else:  # a slim decoder narrows before it enlarges
            x = Upsample(2)(conv_norm(x, width, 1, name=name, activation=activation))
        x = _convolutions(layers.Concatenate()([skip, x]), width, decoder_convolutions, activation, name)
    stride = 2 if encoder else stem_stride
    mask = Upsample(stride, "shuffle")(predictor(x, classes * stride**2, name="unet_mask", bias=SIGMOID_BIAS))
    return mask, deepest, x, 2 ** len(skips)


def _classifier(x: KerasTensor, width: int, cells: int, dense: Sequence[int], dropout: float) -> KerasTensor:
    x = conv_norm(x, width, 1, name="classifier_in")
    x = GridPool(cells)(residual(residual(x, name="classifier_block0"), name="classifier_block1"))
    for number, units in enumerate(dense):
        x = layers.Dropout(dropout)(layers.Dense(units, activation="relu", name=f"classifier_dense{number}")(x))
    return layers.Dense(1, name="classifier_out")(x)


def unet(channels: int, classes: int, **settings: Any) -> keras.Model:
    """Ronneberger et al.'s U-Net, with transposed convolutions: the paper's baseline."""
    image = keras.Input((None, None, channels))
    classic: dict = {"transposed": True, "attention": False, "activation": "relu", "widths": (64, 128, 256, 512, 1024)}
    return keras.Model(image, {"mask": _unet(image, classes, **classic | settings)[0]}, name="unet")


def attention_unet(channels: int, classes: int, **settings: Any) -> keras.Model:
    image = keras.Input((None, None, channels))
    return keras.Model(image, {"mask": _unet(image, classes, **settings)[0]}, name="attention_unet")


def seg_classifier(
    channels: int,
    classes: int,
    *,
    map_widths: Sequence[int] = (64, 128, 256, 512),
    map_features: int = 128,
    stem_stride: int = 1,
    classifier_width: int = 64,
    cells: int = 8,
    dense: Sequence[int] = (1024, 256),
    dropout: float = 0.5,
    encoder: Encoder = 0,
) -> keras.Model:
    """A coarse defect map, and a classifier that reads the map with its features (after Tabernik et al.)."""
    image = keras.Input((None, None, channels))
    x = _encode(image, map_widths, stem_stride, "relu", encoder, "map")[-1]
    x = conv_norm(x, map_features, name="map_features")
    mask = predictor(x, classes, name="map_mask", bias=SIGMOID_BIAS)
    x = layers.Concatenate()([x, layers.Activation("sigmoid")(mask)])
    defective = _classifier(x, classifier_width, cells, dense, dropout)
    return keras.Model(image, {"mask": mask, "defective": defective}, name="seg_classifier")


def cascade(channels: int, classes: int, *, gate: dict[str, Any] | None = None, **settings: Any) -> keras.Model:
    """`seg_classifier`, built from `gate`, beside `attention_unet`. The host runs the second on flagged tiles only."""
    image = keras.Input((None, None, channels))
    first = seg_classifier(channels, classes, encoder=settings.get("encoder", 0), **gate or {})(image)
    second = attention_unet(channels, classes, **settings)(image)
    outputs = {"gate_mask": first["mask"], "defective": first["defective"], "mask": second["mask"]}
    return keras.Model(image, outputs, name="cascade")


def composite(
    channels: int,
    classes: int,
    *,
    classifier_width: int = 64,
    cells: int = 8,
    dense: Sequence[int] = (1024, 256),
    dropout: float = 0.5,
    **settings: Any,
) -> keras.Model:
    """An attention U-Net whose last encoder and decoder features feed the classifier."""
    image = keras.Input((None, None, channels))
    mask, deepest, last, ratio = _unet(image, classes, **settings)
    features = layers.Concatenate()([deepest, layers.MaxPooling2D(ratio)(last)])
    defective = _classifier(features, classifier_width, cells, dense, dropout)
    return keras.Model(image, {"mask": mask, "defective": defective}, name="composite")
