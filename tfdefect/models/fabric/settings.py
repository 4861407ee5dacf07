"""The settings of `cs-model`."""

from collections.abc import Sequence

import numpy as np

from tfdefect.artifacts.description import Input
from tfdefect.datasets.sample import Sample
from tfdefect.models.settings import Amount, Count, EncoderNetwork, Recipe, Settings, Size


class CsNetwork(EncoderNetwork):
    stem_stride: Size
    kernels: list[Size]
    units_from_stage: Count
    """From this stage on, each has one residual unit per entry of `kernels`."""
    deep_stages: Count
    """In this many last stages, MSCA's strips are 3 and 5 long, and not 7, 11 and 21."""
    deep_kernels: list[Size]
    """Those stages' `kernels`, if they differ."""
    second_kernel: Count
    """The size of each unit's second convolution; 0 for that of its first."""
    msca: bool
    side_outputs: bool


class Loss(Settings):
    focal: Amount
    dice: Amount
    beta: Amount
    gamma: Amount
    shares: list[Amount]


class FabricRecipe(Recipe, kw_only=True):
    network: CsNetwork
    loss: Loss

    def fit_to(self, samples: Sequence[Sample], size: Input, classes: list[str]) -> None:
        if len(self.loss.shares) != 1 + len(classes):
            areas = np.zeros(1 + len(classes))
            for defect in (defect for sample in samples for defect in sample.defects):
                areas[1 + classes.index(defect.label)] += defect.mask.area if defect.mask else 0
            areas[0] = max(sum(sample.height * sample.width for sample in samples) - areas.sum(), 1)
            self.loss.shares = (areas / areas.sum()).tolist()
