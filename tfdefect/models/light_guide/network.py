"""Wang and Li, "Research on Surface Defect Detection of Vehicle Navigation Light Guide Plate based on Deep Learning".

Mask R-CNN with the PinFPN neck and a mask head with SE-weighted skips. Ours: how P6 is formed, batch normalisation in
the neck, and one box regression for all classes.
"""

import keras
from keras import KerasTensor, layers

from tfdefect.layers import RoIAlign, Upsample, squeeze_excite
from tfdefect.layers.blocks import conv_norm, predictor
from tfdefect.models.backbones import resnet
from tfdefect.models.backbones.encoders import encoder_features
from tfdefect.models.light_guide.settings import RcnnNetwork

STRIDES = (4, 8, 16, 32, 64)


def _neck(features: list[KerasTensor], settings: RcnnNetwork) -> tuple[list[KerasTensor], KerasTensor]:
    """P2 to P5, and the map at stride 4 that the mask head pools from."""
    width = settings.neck_width

    def conv(x: KerasTensor, name: str, strides: int = 1, fine: bool = False) -> KerasTensor:
        return conv_norm(x, width, settings.fine_kernel if fine else 3, strides, name=name)

    def top_down(maps: list[KerasTensor]) -> list[KerasTensor]:
        merged = [maps[-1]]
        for finer in maps[-2::-1]:
            merged.insert(0, finer + Upsample(2, "nearest")(merged[0]))
        return merged

    m = top_down(
        [conv_norm(x, width, 1, name=f"lateral{level}", activation=None) for level, x in enumerate(features, 2)]
    )
    if not settings.pinfpn:
        p = [conv(x, f"p{level}", fine=level == 2) for level, x in enumerate(m, 2)]
        return p, p[0]
    n = [m[0]]
    for level, x in enumerate(m[1:], 3):
        n.append(conv(x + conv(n[-1], f"rise{level}", strides=2), f"n{level}"))
    p = [
        conv(layers.Concatenate()(list(pair)), f"p{level}", fine=level == 2)
        for level, pair in enumerate(zip(top_down(n), m, strict=True), 2)
    ]
    return p, conv(top_down(p)[0], "p6", fine=True)


def _trunk(channels: int, settings: RcnnNetwork) -> keras.Model:
    image, anchors = keras.Input((None, None, channels)), settings.anchors
    if settings.encoder:
        backbone = encoder_features(image, settings.encoder, 4)
    else:
        backbone = resnet.resnet_features(image, settings.depth, settings.widths, stem_kernel=settings.stem_kernel)
    pyramid, shared = _neck(backbone[1:], settings)
    hidden = layers.Conv2D(settings.neck_width, settings.rpn_kernel, padding="same", activation="relu", name="rpn")
    small = keras.initializers.RandomNormal(0, 0.01)
    objectness = layers.Conv2D(anchors, 1, kernel_initializer=small, name="rpn_object")
    deltas = layers.Conv2D(4 * anchors, 1, kernel_initializer="zeros", name="rpn_box")
    levels = [hidden(x) for x in [*pyramid, layers.MaxPooling2D(1, 2, "same")(pyramid[-1])]]
    outputs = {"objects": list(map(objectness, levels)), "deltas": list(map(deltas, levels))}
    return keras.Model(image, outputs | {"pyramid": pyramid, "shared": shared}, name="trunk")


def _box_head(classes: int, settings: RcnnNetwork) -> keras.Model:
    width, samples, canonical = settings.neck_width, settings.roi_samples, settings.canonical_size
    inputs = [*(keras.Input((None, None, width)) for _ in range(4)), keras.Input((None, 4))]
    x = layers.Reshape((7 * 7 * width,))(RoIAlign(7, STRIDES[:4], samples, canonical)(inputs))
    for number in range(2):
        x = layers.Dense(settings.box_units, activation="relu", name=f"box_dense{number}")(x)
    logits = layers.Dense(1 + classes, kernel_initializer=keras.initializers.RandomNormal(0, 0.01), name="box_class")(x)
    deltas = layers.Dense(4, kernel_initializer="zeros", name="box_deltas")(x)
    return keras.Model(inputs, {"logits": logits, "deltas": deltas}, name="box_head")


def _mask_head(classes: int, settings: RcnnNetwork) -> keras.Model:
    width, size, samples = settings.neck_width, settings.mask_size, settings.roi_samples

    def mirror(x: KerasTensor, skip: KerasTensor, name: str) -> KerasTensor:
        if settings.se_skips:
            x = layers.Concatenate()([x, squeeze_excite(skip, min(16, width // 4), name=f"{name}_se")])
        return conv_norm(x, width, 2, 2, name=name, transposed=True)

    inputs = [keras.Input((None, None, width)), keras.Input((None, 4))]
    half = conv_norm(RoIAlign(size // 2, STRIDES[:1], samples)(inputs), width, name="mask_half")
    quarter = conv_norm(half, width, 3, 2, name="mask_quarter")
    x = mirror(mirror(conv_norm(quarter, width, name="mask_middle"), quarter, "mask_up_half"), half, "mask_up_full")
    return keras.Model(inputs, predictor(x, classes, name="mask_logits"), name="mask_head")


def mask_rcnn(channels: int, classes: int, settings: RcnnNetwork) -> keras.Model:
    """Three models in one: `trunk`, `box_head` and `mask_head`, joined here by an input of boxes [N, R, 4].

    `MaskRcnn` calls them one by one, with proposals and sampling in between.
    """
    image, boxes = keras.Input((None, None, channels)), keras.Input((None, 4))
    maps = _trunk(channels, settings)(image)
    found = _box_head(classes, settings)([*maps["pyramid"], boxes])
    masks = _mask_head(classes, settings)([maps["shared"], boxes])
    outputs = {"rpn_objects": maps["objects"], "rpn_deltas": maps["deltas"], "masks": masks, **found}
    return keras.Model([image, boxes], outputs, name="mask_rcnn")
