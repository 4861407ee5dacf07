"""Settings that keep the networks in tests small and offline."""

from tfdefect.models.recipe import merge, nest
from tfdefect.models.registry import NETWORKS
from tfdefect.training.data.sampling import Sampler
from tfdefect.training.planning import preparation

KINDS = {"classify": "classes", "segment": "masks", "detect": "boxes", "instances": "instances", "anomaly": "masks"}
UNSCREENED = {"screen.encoder": "off"}
CLASSIFIER = {"network.depth": 10, "network.widths": [8, 8], "network.rbn_from_stage": 2, "train.batch": 8}

UNET = {"network.widths": [8, 16]}
SHALLOW = {
    "rbn-resnet": CLASSIFIER,
    "unet": UNET,
    "seg-classifier": {"network.map_widths": [8, 16]},
    "attention-unet": UNET,
    "cascade": UNET | {"network.gate.map_widths": [8, 16]},
    "composite": UNET,
    "cs-model": {"network.widths": [8, 16, 16], "network.units_from_stage": 1},
    "yolov3": {"network.widths": [8, 16, 32], "network.units": [0, 0, 1], "network.neck_widths": [16, 16]}
    | {"network.strides": [4, 8]},
    "mask-rcnn": {"network.widths": [8, 16, 16, 16], "boxes.proposals": 16, "boxes.mask_rois": 4},
    "anomaly": {},
}
"""Each kind of layer that the edge size has, but fewer: tracing, compiling and converting take time by the layer."""


def data_for(parts, model):
    return parts[KINDS[NETWORKS[model].task]]


def planned(parts, model, size="edge", **settings):
    """The recipe, the description and the training views that `train` would use."""
    data = data_for(parts, model)
    changes = merge(
        {"model": model, "size": size, "pretrained": "none", "train": {"batch": 2}}, nest(UNSCREENED | settings)
    )
    dataset = preparation.read_data(data, changes)
    recipe, origin = preparation.prepare(changes, data, dataset, None)
    return recipe, origin.spec, Sampler(dataset.split("train"), recipe, origin.spec)
