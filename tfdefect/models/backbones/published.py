"""Which layers are a published network's, and so take its weights, may be frozen, and learn slowly."""

from dataclasses import dataclass

import keras


@dataclass(frozen=True)
class Published:
    name: str
    """What timm calls the layer."""
    stage: int
    """0 for the stem."""


def publish(start: keras.KerasTensor, end: keras.KerasTensor, prefix: str, stage: int) -> keras.KerasTensor:
    """Mark the layers from `start` to `end`, whose names are timm's after `prefix`. Returns `end`."""
    for layer in keras.Function(start, end).operations:
        if isinstance(layer, keras.Layer) and layer.weights:
            layer.published = Published(layer.name.removeprefix(f"{prefix}."), stage)
    return end


def published(layer: keras.Layer) -> Published | None:
    return getattr(layer, "published", None)
