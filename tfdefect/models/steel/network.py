"""Chen, Li and Zhang, "Surface defect detection of industrial products based on multi-scale residual network
optimisation". Ours: the stem's stride and width, and a 1×1 convolution before the pooling, which gives a heat map.
"""

import keras
from keras import layers

from tfdefect.layers import BatchNorm, MultiScaleConv, RepresentativeBatchNorm
from tfdefect.layers.blocks import predictor
from tfdefect.models.backbones import resnet
from tfdefect.models.backbones.published import publish
from tfdefect.models.steel.settings import RbnResnet


def rbn_resnet(channels: int, classes: int, settings: RbnResnet) -> keras.Model:
    """Outputs `logits` [N, 1 + classes], the clean class first, and `map`, the logits before pooling."""
    widths, first = settings.widths, settings.rbn_from_stage
    norms = [RepresentativeBatchNorm if settings.rbn and i >= first else BatchNorm for i in range(len(widths) + 1)]
    image = keras.Input((None, None, channels))
    if settings.multi_scale:
        x = MultiScaleConv(settings.stem_width, name="stem")(image)
    else:
        x = publish(image, resnet.convolve(image, widths[0], 7, 2, "resnet.conv1"), "resnet", 0)
    x = resnet.max_pool(layers.ReLU()(publish(x, norms[0](name="resnet.bn1")(x), "resnet", 0)))
    class_map = predictor(resnet.stages(x, settings.depth, widths, norms[1:])[-1], 1 + classes, name="classes")
    logits = layers.GlobalAveragePooling2D()(class_map)
    return keras.Model(image, {"logits": logits, "map": class_map}, name="rbn_resnet")
