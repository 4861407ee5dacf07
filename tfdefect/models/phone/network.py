"""The five networks of Ren, Li and Dai's paper on phone-screen scratches.

`mask` holds sigmoid logits, one channel per class (the paper has one class), and `defective` a logit per image.
Ours: the classifier pools to a fixed grid, so that any tile size works; with `stem_stride` 2 the network works at
half size, and its last layer gives four pixels per cell.
"""

import keras
from keras import KerasTensor, layers
from msgspec.structs import replace

from tfdefect.layers import GridPool, Upsample, attention_gate
from tfdefect.layers.blocks import conv_norm, predictor, residual
from tfdefect.models.backbones.encoders import projected_features
from tfdefect.models.phone.settings import AttentionUnet, Cascade, Composite, Gate, Unet

SIGMOID_BIAS = -4.0
"""Every pixel starts out almost surely clean, as almost every pixel is."""


def _convolutions(x: KerasTensor, width: int, count: int, activation: str, name: str) -> KerasTensor:
    for number in range(count):
        x = conv_norm(x, width, name=f"{name}_{number}", activation=activation)
    return x


def _encode(x: KerasTensor, settings: Unet | Gate, activation: str, name: str) -> list[KerasTensor]:
    widths, stride = settings.widths, settings.stem_stride
    if settings.encoder:
        return projected_features(x, settings.encoder, widths, name)
    if stride == 1:
        features = [_convolutions(x, widths[0], 2, activation, f"{name}_down0")]
    else:
        features = [conv_norm(x, widths[0], 2 * stride + 2, stride, name=f"{name}_stem", activation=activation)]
    for level, width in enumerate(widths[1:], 1):
        features.append(_convolutions(layers.MaxPooling2D()(features[-1]), width, 2, activation, f"{name}_down{level}"))
    return features


def _unet(
    image: KerasTensor, classes: int, settings: Unet, attention: bool, transposed: bool = False
) -> tuple[KerasTensor, KerasTensor, KerasTensor, int]:
    """The mask logits, the last encoder and decoder features, and the ratio of those two's sizes."""
    activation, convolutions = settings.activation, settings.decoder_convolutions
    *skips, deepest = _encode(image, settings, activation, "unet")
    x = deepest
    for level, skip in reversed(list(enumerate(skips))):
        width, name = skip.shape[-1], f"unet_up{level}"
        if attention:
            skip = attention_gate(skip, x, name=f"{name}_gate")
        if transposed:
            x = conv_norm(x, width, 2, 2, name=name, activation=activation, transposed=True)
        elif convolutions > 1:
            x = conv_norm(Upsample(2)(x), width, name=name, activation=activation)
        else:  # a slim decoder narrows before it enlarges
            x = Upsample(2)(conv_norm(x, width, 1, name=name, activation=activation))
        x = _convolutions(layers.Concatenate()([skip, x]), width, convolutions, activation, name)
    stride = 2 if settings.encoder else settings.stem_stride
    mask = Upsample(stride, "shuffle")(predictor(x, classes * stride**2, name="unet_mask", bias=SIGMOID_BIAS))
    return mask, deepest, x, 2 ** len(skips)


def _classifier(x: KerasTensor, settings: Gate | Composite) -> KerasTensor:
    x = conv_norm(x, settings.classifier_width, 1, name="classifier_in")
    x = GridPool(settings.cells)(residual(residual(x, name="classifier_block0"), name="classifier_block1"))
    for number, units in enumerate(settings.dense):
        x = layers.Dropout(settings.dropout)(layers.Dense(units, "relu", name=f"classifier_dense{number}")(x))
    return layers.Dense(1, name="classifier_out")(x)


def unet(channels: int, classes: int, settings: Unet) -> keras.Model:
    """Ronneberger et al.'s U-Net, with transposed convolutions: the paper's baseline."""
    image = keras.Input((None, None, channels))
    mask = _unet(image, classes, settings, attention=False, transposed=True)[0]
    return keras.Model(image, {"mask": mask}, name="unet")


def attention_unet(channels: int, classes: int, settings: AttentionUnet) -> keras.Model:
    image = keras.Input((None, None, channels))
    return keras.Model(image, {"mask": _unet(image, classes, settings, settings.attention)[0]}, name="attention_unet")


def seg_classifier(channels: int, classes: int, settings: Gate) -> keras.Model:
    """A coarse defect map, and a classifier that reads the map with its features (after Tabernik et al.)."""
    image = keras.Input((None, None, channels))
    x = conv_norm(_encode(image, settings, "relu", "map")[-1], settings.map_features, name="map_features")
    mask = predictor(x, classes, name="map_mask", bias=SIGMOID_BIAS)
    x = layers.Concatenate()([x, layers.Activation("sigmoid")(mask)])
    return keras.Model(image, {"mask": mask, "defective": _classifier(x, settings)}, name="seg_classifier")


def cascade(channels: int, classes: int, settings: Cascade) -> keras.Model:
    """`seg_classifier`, built from `gate`, beside `attention_unet`. The host runs the second on flagged tiles only."""
    image, gate = keras.Input((None, None, channels)), settings.gate
    first = seg_classifier(channels, classes, replace(gate, encoder=gate.encoder or settings.encoder))(image)
    second = attention_unet(channels, classes, settings)(image)
    outputs = {"gate_mask": first["mask"], "defective": first["defective"], "mask": second["mask"]}
    return keras.Model(image, outputs, name="cascade")


def composite(channels: int, classes: int, settings: Composite) -> keras.Model:
    """An attention U-Net whose last encoder and decoder features feed the classifier."""
    image = keras.Input((None, None, channels))
    mask, deepest, last, ratio = _unet(image, classes, settings, settings.attention)
    features = layers.Concatenate()([deepest, layers.MaxPooling2D(ratio)(last)])
    return keras.Model(image, {"mask": mask, "defective": _classifier(features, settings)}, name="composite")
