"""The networks. This table needs no TensorFlow; a builder is imported when it is called for.

A builder takes `(channels, classes, **settings)` and returns a functional Keras model from normalised images, whose
sides are multiples of 32, to a dict of raw outputs. Its settings per size are in `tfdefect/recipes/NAME.toml`.
"""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

from tfdefect.artifacts.description import TaskName

RESNET_WIDTHS = 64, 128, 256, 512
MOBILENET = "mobilenet"
Encoder = int | str
"""A builder's `encoder`: 0 for its own, the depth of a standard ResNet, or MOBILENET."""
PHONE = "Ren, Li and Dai (phone screens)"


class Network(NamedTuple):
    module: str
    task: TaskName
    paper: str
    idea: str


NETWORKS = {
    "rbn-resnet": Network("steel", "classify", "Chen, Li and Zhang (steel strip)", "multi-scale stem, RBN"),
    "unet": Network("phone", "segment", PHONE, "the classic U-Net"),
    "seg-classifier": Network("phone", "segment", PHONE, "a coarse map and a tile classifier"),
    "attention-unet": Network("phone", "segment", PHONE, "attention gates on the skips"),
    "cascade": Network("phone", "segment", PHONE, "segments only the flagged tiles"),
    "composite": Network("phone", "segment", PHONE, "U-Net and classifier in one"),
    "cs-model": Network("fabric", "segment", "Zhao, Zhang, Ma and Ren (fabric)", "MSCA, summed side outputs"),
    "yolov3": Network("ring", "detect", "Shi and Chen (ring workpieces)", "4×/8× fusion, clustered anchors"),
    "mask-rcnn": Network("light_guide", "instances", "Wang and Li (light-guide plates)", "PinFPN, SE-skip mask head"),
}


def builder(name: str) -> Callable[..., Any]:
    return getattr(importlib.import_module(f"{__package__}.{NETWORKS[name].module}.network"), name.replace("-", "_"))
