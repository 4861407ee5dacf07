"""Zhao, Zhang, Ma and Ren's fabric segmenter: a residual U-Net with MSCA and summed side outputs.

Ours: one ResLayer and one ResBlock per stage, and side outputs that are class logits.
"""

from collections.abc import Sequence

import keras
from keras import KerasTensor, layers

from tfdefect import layers as parts
from tfdefect.layers.blocks import conv_norm, predictor
from tfdefect.models.backbones.encoders import projected_features
from tfdefect.models.fabric.settings import CsNetwork


def _unit(x: KerasTensor, size: int, second: int, strips: Sequence[int], name: str) -> KerasTensor:
    """ResLayer (size 5) or ResBlock (size 3), with MSCA in the residual branch unless `strips` is empty."""
    y = conv_norm(x, x.shape[-1], size, name=f"{name}_a")
    if strips:
        y = y + parts.msca(y, strips, name=f"{name}_msca")
    y = conv_norm(y, x.shape[-1], second or size, name=f"{name}_b", activation=None, gamma=0.3)
    return layers.ReLU()(x + y)


def cs_model(channels: int, classes: int, settings: CsNetwork) -> keras.Model:
    """Outputs `mask`: softmax logits, the background first, at the first stage's stride."""
    image, widths, encoder = keras.Input((None, None, channels)), settings.widths, settings.encoder
    pretrained = projected_features(image, encoder, widths, "encoder") if encoder else []
    features: list[KerasTensor] = []
    for stage, width in enumerate(widths):
        if stage < len(pretrained):
            x = pretrained[stage]
        elif stage == 0:
            x = conv_norm(image, width, 2 * settings.stem_stride + 1, settings.stem_stride, name="stem")
        else:
            x = conv_norm(features[-1], width, 2, 2, name=f"down{stage}")
        deep = stage >= len(widths) - settings.deep_stages
        strips = () if not settings.msca else (3, 5) if deep else (7, 11, 21)
        kernels = (deep and settings.deep_kernels) or settings.kernels
        for number, size in enumerate(kernels if stage >= settings.units_from_stage else ()):
            x = _unit(x, size, settings.second_kernel, strips, f"stage{stage}_{number}")
        features.append(x)

    def side(x: KerasTensor, stage: int) -> KerasTensor:
        bias = 0.0 if stage else [4.0] + [0.0] * classes
        return predictor(x, 1 + classes, name=f"side{stage}", deviation=0.01, bias=bias)

    total = side(x, len(widths) - 1)
    for stage in reversed(range(len(widths) - 1)):
        x = conv_norm(x, widths[stage], 2, 2, name=f"up{stage}", transposed=True)
        x = conv_norm(x + features[stage], widths[stage], name=f"merge{stage}")
        total = side(x, stage) + parts.Upsample(2)(total) if settings.side_outputs else side(x, stage)
    return keras.Model(image, {"mask": total}, name="cs_model")
