"""The settings of `anomaly`, and the encoders that a screen can have."""

from typing import ClassVar, NamedTuple

from tfdefect.models.settings import Recipe


class AnomalyRecipe(Recipe, kw_only=True):
    builds: ClassVar[str] = "screen"


class EncoderKind(NamedTuple):
    title: str
    weights: str
    """Its name on Hugging Face, if it needs any."""
    cell: int
    """The side in pixels of a cell of its maps."""
    multiple: int
    """Of the sides of its input."""


ENCODERS = {
    "filters": EncoderKind("texture filters", "", 8, 16),
    "mobilenet-v2": EncoderKind("MobileNetV2", "timm/mobilenetv2_100.ra_in1k", 8, 16),
    "dinov2": EncoderKind("DINOv2-small", "facebook/dinov2-small", 14, 14),
}
