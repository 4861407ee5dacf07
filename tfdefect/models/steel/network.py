"""Chen, Li and Zhang, "Surface defect detection of industrial products based on multi-scale residual network
optimisation". Ours: the stem's stride and width, and a 1×1 convolution before the pooling, which gives a heat map.
"""

from collections.abc import Sequence

import keras
from keras import layers

from tfdefect.layers import BatchNorm, MultiScaleConv, RepresentativeBatchNorm
from tfdefect.layers.blocks import predictor
from tfdefect.models.backbones import resnet
from tfdefect.models.registry import RESNET_WIDTHS


def rbn_resnet(
    channels: int,
    classes: int,
    *,
    depth: int = 18,
    widths: Sequence[int] = RESNET_WIDTHS,
    stem_width: int = 32,
    multi_scale: bool = True,
    rbn: bool = True,
    rbn_from_stage: int = 0,
) -> keras.Model:
    """Outputs `logits` [N, 1 + classes], the clean class first, and `map`, the logits before pooling.

    RBN replaces BN from `rbn_from_stage` on; the stem is stage 0.
    """
    norms = [RepresentativeBatchNorm if rbn and i >= rbn_from_stage else BatchNorm for i in range(len(widths) + 1)]
    image = keras.Input((None, None, channels))
    if multi_scale:
        x = MultiScaleConv(stem_width, name="stem")(image)
    else:
        x = resnet.convolve(image, widths[0], 7, 2, "resnet.conv1")
    x = resnet.max_pool(layers.ReLU()(norms[0](name="resnet.bn1")(x)))
    class_map = predictor(resnet.stages(x, depth, widths, norms[1:])[-1], 1 + classes, name="classes")
    return keras.Model(
        image, {"logits": layers.GlobalAveragePooling2D()(class_map), "map": class_map}, name="rbn_resnet"
    )
