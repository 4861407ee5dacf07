"""ResNet stages (He et al.), laid out and named as timm does, so that ImageNet weights fit."""

from collections.abc import Callable, Sequence

from keras import KerasTensor, layers

from tfdefect.core.errors import TfdefectError
from tfdefect.layers.normalisation import BatchNorm
from tfdefect.layers.resampling import Border
from tfdefect.layers.stem import convolution_for
from tfdefect.models.backbones.published import publish
from tfdefect.models.settings import RESNET_WIDTHS

BLOCKS = {10: (1, 1, 1, 1), 18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3)}


def pad_evenly(x: KerasTensor, size: int, strides: int) -> tuple[KerasTensor, str]:
    """A convolution's input and `padding`, as PyTorch pads; `same` pads only the far side at stride 2."""
    if strides == 1:
        return x, "same"
    return Border(size // 2)(x) if size > 1 else x, "valid"


def convolve(x: KerasTensor, filters: int, size: int, strides: int, name: str) -> KerasTensor:
    x, padding = pad_evenly(x, size, strides)
    convolution = convolution_for(x, strides)
    return convolution(filters, size, strides, padding, use_bias=False, kernel_initializer="he_normal", name=name)(x)


def max_pool(x: KerasTensor) -> KerasTensor:
    return layers.MaxPooling2D(3, 2)(Border(1)(x))


def block(x: KerasTensor, width: int, strides: int, bottleneck: bool, norm: Callable, name: str) -> KerasTensor:
    plan = (
        [(width, 1, 1), (width, 3, strides), (4 * width, 1, 1)] if bottleneck else [(width, 3, strides), (width, 3, 1)]
    )
    y = x
    for number, (filters, size, step) in enumerate(plan, 1):
        gamma = 0.1 if number == 3 else 1.0  # a deep ResNet learns from scratch only if it starts near the identity
        y = norm(gamma=gamma, name=f"{name}.bn{number}")(convolve(y, filters, size, step, f"{name}.conv{number}"))
        if number < len(plan):
            y = layers.ReLU()(y)
    if strides > 1 or x.shape[-1] != y.shape[-1]:
        x = norm(name=f"{name}.downsample.1")(convolve(x, y.shape[-1], 1, strides, f"{name}.downsample.0"))
    return layers.ReLU()(x + y)


def stages(
    x: KerasTensor, depth: int, widths: Sequence[int], norms: Sequence[Callable], name: str = "resnet"
) -> list[KerasTensor]:
    """One feature map per width; each stage after the first halves the size."""
    if depth not in BLOCKS:
        raise TfdefectError(f"A ResNet's depth is one of {list(BLOCKS)}, not {depth}.")
    features = [x]
    for stage, (width, count, norm) in enumerate(zip(widths, BLOCKS[depth], norms, strict=False), 1):
        for number in range(count):
            strides = 2 if stage > 1 and number == 0 else 1
            x = block(x, width, strides, depth >= 50, norm, f"{name}.layer{stage}.{number}")
        features.append(publish(features[-1], x, name, stage))
    return features[1:]


def resnet_features(
    x: KerasTensor, depth: int, widths: Sequence[int] = RESNET_WIDTHS, name: str = "resnet", stem_kernel: int = 7
) -> list[KerasTensor]:
    """The stem's map at stride 2, then one map per width at strides 4, 8, ..."""
    stem = layers.ReLU()(BatchNorm(name=f"{name}.bn1")(convolve(x, widths[0], stem_kernel, 2, f"{name}.conv1")))
    return [publish(x, stem, name, 0), *stages(max_pool(stem), depth, widths, [BatchNorm] * len(widths), name)]
