"""The settings of `yolov3`."""

from collections.abc import Sequence
from typing import ClassVar, Literal, get_args

import numpy as np

from tfdefect.artifacts.description import Input
from tfdefect.datasets.sample import Sample
from tfdefect.models.detection.settings import BoxSettings, box_sizes
from tfdefect.models.settings import MOBILENET, Amount, Count, EncoderNetwork, Recipe, Settings, Sizes

ANCHORS_PER_HEAD = 3
Stride = Literal[4, 8, 16, 32]


class YoloNetwork(EncoderNetwork):
    strides: list[Stride]
    units: list[Count]
    stem_width: Count
    """0 skips the full-size layer."""
    neck_widths: Sizes
    neck_pairs: Count
    activation: str

    def gains_by_bfloat16(self) -> bool:
        """Nearly all its time goes to plain 3×3 convolutions, so even the `edge` size gains a quarter."""
        return self.encoder != MOBILENET

    def choices(self) -> list[str]:
        return [f"Boxes: predicted at strides {', '.join(map(str, self.strides))}."]


class Loss(Settings):
    dense: bool
    box: Amount
    object: Amount
    classification: Amount


class Boxes(BoxSettings):
    fewest_detections: ClassVar[int] = 48
    """Weak boxes still add to the mAP50, up to about so many."""
    voted: Count
    views: Literal[0, 1, 2, 4]
    """How many mirror images of a frame are averaged; 0 for as many as `--max-ms` allows."""


class RingRecipe(Recipe, kw_only=True):
    network: YoloNetwork
    loss: Loss
    boxes: Boxes

    def use_runs(self, count: int) -> None:
        self.boxes.views = self.boxes.views or (1 if count < 2 or not self.augment.flip else 2 if count < 4 else 4)

    def fit_to(self, samples: Sequence[Sample], size: Input, classes: list[str]) -> None:
        sizes = box_sizes(samples, size)
        finest = int(np.clip(2 ** np.floor(np.log2(np.quantile(np.sqrt(sizes.prod(1)), 0.1) / 3)), 4, 16))
        fitting = [stride for stride in get_args(Stride) if stride >= finest][:2]
        self.network.strides = sorted(self.network.strides) or fitting
        self.boxes.choose(samples, sizes, ANCHORS_PER_HEAD * len(self.network.strides), self.seed)
