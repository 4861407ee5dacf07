"""The screen as a Keras model."""

from collections.abc import Mapping

import keras
import numpy as np

from tfdefect.models.backbones import dinov2, filters, mobilenet_v2
from tfdefect.models.screen.layers import Head, Memory, Stretch
from tfdefect.models.screen.settings import ENCODERS
from tfdefect.models.settings import ScreenSettings

ENCODER, MEMORY, HEAD = "screen_encoder", "screen_memory", "screen_head{}"
USUAL_SIDE = 256


def anomaly(channels: int, classes: int, settings: ScreenSettings) -> keras.Model:
    """Outputs `novelty` [N, h, w, 1], from 0 to 1, and with heads their logits, `heads`. It stretches any image."""
    kind = settings.encoder if settings.encoder in ENCODERS else "mobilenet-v2"
    image = keras.Input((None, None, channels))
    x = Stretch(settings.height or USUAL_SIDE, settings.width or USUAL_SIDE)(image)
    if kind == "dinov2":
        maps = dinov2.features(x, settings.blocks)
    else:
        maps = (filters if kind == "filters" else mobilenet_v2).features(x)
    maps = keras.tree.flatten(keras.Model(image, maps, name=ENCODER)(image))
    # A transformer's cells already know their neighbours.
    levels = 1 if settings.depth == "shallow" else len(maps)
    outputs = {"novelty": Memory(settings.patches, settings.dimensions, levels, kind != "dinov2", name=MEMORY)(maps)}
    if settings.heads and settings.encoder != "auto":
        outputs["heads"] = [
            Head(settings.head_width, classes, name=HEAD.format(n))(maps) for n in range(settings.heads)
        ]
    return keras.Model(image, outputs, name="screen")


def load_encoder(network: keras.Model, settings: ScreenSettings, source: Mapping[str, np.ndarray]) -> None:
    (dinov2 if settings.encoder == "dinov2" else mobilenet_v2).load(network.get_layer(ENCODER), source)
