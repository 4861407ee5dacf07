"""The settings of the five phone-screen networks."""

from typing import Generic, TypeVar

from msgspec import field

from tfdefect.models.settings import Amount, Count, EncoderNetwork, Recipe, Settings, Share, Size, Sizes


class Unet(EncoderNetwork):
    stem_stride: Size
    decoder_convolutions: Count
    activation: str


class AttentionUnet(Unet):
    attention: bool


class Gate(EncoderNetwork):
    widths: Sizes = field(name="map_widths")
    map_features: Size
    stem_stride: Size
    classifier_width: Size
    cells: Size
    dense: list[Size]
    dropout: Share


class Cascade(AttentionUnet):
    gate: Gate


class Composite(AttentionUnet):
    classifier_width: Size
    cells: Size
    dense: list[Size]
    dropout: Share


class MaskLoss(Settings):
    focal: Amount
    tversky: Amount
    focal_alpha: Share
    focal_gamma: Amount
    false_positive: Amount
    false_negative: Amount
    per_defect_pixel: bool
    clean_tiles: bool


class ClassLoss(MaskLoss):
    classification: Amount


Network = TypeVar("Network", bound=EncoderNetwork)
Loss = TypeVar("Loss", bound=MaskLoss)


class Phone(Recipe, Generic[Network, Loss], kw_only=True):
    network: Network
    loss: Loss
