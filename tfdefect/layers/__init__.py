"""The papers' building blocks, as ordinary Keras layers and tensor-to-tensor functions."""

from tfdefect.layers.attention import attention_gate, msca, squeeze_excite
from tfdefect.layers.normalisation import BatchNorm, RepresentativeBatchNorm
from tfdefect.layers.preprocessing import Normalise
from tfdefect.layers.resampling import GridPool, Upsample
from tfdefect.layers.roi_align import RoIAlign
from tfdefect.layers.stem import MultiScaleConv

__all__ = [
    "BatchNorm",
    "GridPool",
    "MultiScaleConv",
    "Normalise",
    "RepresentativeBatchNorm",
    "RoIAlign",
    "Upsample",
    "attention_gate",
    "msca",
    "squeeze_excite",
]
