"""MobileNetV4-Conv-Small (Qin et al., "MobileNetV4: Universal Models for the Mobile Ecosystem"), named as timm does.

Its ImageNet features are as good as a ResNet-18's, for a tenth of the arithmetic.
"""

from keras import KerasTensor, layers

from tfdefect.layers.normalisation import BatchNorm
from tfdefect.models.backbones.published import publish
from tfdefect.models.backbones.resnet import convolve, pad_evenly

STEM_WIDTH = 32
PLAIN_STAGES = (32, 32), (96, 64)
"""The widths of a strided 3×3 and of the 1×1 after it."""
INVERTED_STAGES = (
    (96, [(5, 3, 5), (0, 2, 3), (0, 2, 3), (0, 2, 3), (0, 2, 3), (3, 4, 0)]),
    (128, [(3, 6, 3), (5, 4, 5), (0, 4, 5), (0, 3, 5), (0, 4, 3), (0, 4, 3)]),
)
"""A stage's width and, per block, the depthwise kernel before the expansion, the expansion, and the kernel after it."""


def _plain(x: KerasTensor, width: int, size: int, strides: int, conv: str, norm: str) -> KerasTensor:
    return BatchNorm(name=norm)(convolve(x, width, size, strides, conv))


def _depthwise(x: KerasTensor, size: int, strides: int, name: str) -> KerasTensor:
    x, padding = pad_evenly(x, size, strides)
    x = layers.DepthwiseConv2D(size, strides, padding, use_bias=False, name=f"{name}.conv")(x)
    return BatchNorm(name=f"{name}.bn")(x)


def _inverted(x: KerasTensor, width: int, shape: tuple[int, int, int], strides: int, name: str) -> KerasTensor:
    before, expansion, after = shape
    y = _depthwise(x, before, 1, f"{name}.dw_start") if before else x
    y = layers.ReLU()(_plain(y, expansion * x.shape[-1], 1, 1, f"{name}.pw_exp.conv", f"{name}.pw_exp.bn"))
    if after:
        y = layers.ReLU()(_depthwise(y, after, strides, f"{name}.dw_mid"))
    y = _plain(y, width, 1, 1, f"{name}.pw_proj.conv", f"{name}.pw_proj.bn")
    return y if strides > 1 else x + y


def mobilenet_features(x: KerasTensor, stages: int, name: str = "mobilenet") -> list[KerasTensor]:
    """The stem's map at stride 2, then one map per stage at strides 4, 8, ..., up to 32."""
    x = publish(x, layers.ReLU()(_plain(x, STEM_WIDTH, 3, 2, f"{name}.conv_stem", f"{name}.bn1")), name, 0)
    features = [x]
    for stage, widths in enumerate(PLAIN_STAGES[:stages]):
        for number, (width, size, strides) in enumerate(zip(widths, (3, 1), (2, 1), strict=True)):
            block = f"{name}.blocks.{stage}.{number}"
            x = layers.ReLU()(_plain(x, width, size, strides, f"{block}.conv", f"{block}.bn1"))
        features.append(publish(features[-1], x, name, stage + 1))
    for stage, (width, shapes) in list(enumerate(INVERTED_STAGES, len(PLAIN_STAGES)))[: max(stages - 2, 0)]:
        for number, shape in enumerate(shapes):
            x = _inverted(x, width, shape, 1 if number else 2, f"{name}.blocks.{stage}.{number}")
        features.append(publish(features[-1], x, name, stage + 1))
    return features
