"""The settings of `mask-rcnn`."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from tfdefect.artifacts.description import Input
from tfdefect.datasets.sample import Sample
from tfdefect.models.detection.settings import BoxSettings, box_sizes
from tfdefect.models.settings import Amount, EncoderNetwork, Recipe, Settings, Share, Size


class RcnnNetwork(EncoderNetwork):
    own_encoder = "depth", "widths", "stem_kernel"
    depth: Size
    stem_kernel: Size
    neck_width: Size
    pinfpn: bool
    fine_kernel: Size
    """The size of the two convolutions at stride 4, which at 3 are most of the neck's arithmetic."""
    anchors: Size
    rpn_kernel: Size
    box_units: Size
    roi_samples: Size
    canonical_size: Amount
    mask_size: Annotated[int, Meta(ge=4, multiple_of=4)]
    se_skips: bool


class Loss(Settings):
    rpn_object: Amount
    rpn_box: Amount
    classification: Amount
    box: Amount
    mask: Amount


class Boxes(BoxSettings):
    positive_iou: Share
    negative_iou: Share
    sampled_anchors: Size
    candidates: Size
    proposals: Size
    proposal_nms: Share
    sampled_rois: Size
    mask_rois: Size


class LightGuideRecipe(Recipe, kw_only=True):
    network: RcnnNetwork
    loss: Loss
    boxes: Boxes

    def fit_to(self, samples: Sequence[Sample], size: Input, classes: list[str]) -> None:
        """One set of anchors, in strides, serves every level; a box belongs where it spans 3 to 6 cells."""
        sizes = box_sizes(samples, size)
        strides = np.clip(2 ** np.floor(np.log2(np.sqrt(sizes.prod(1)) / 3)), 4, 64)
        self.boxes.choose(samples, sizes / strides[:, None], self.network.anchors, self.seed)
