"""Settings that keep the networks in tests small and offline."""

from tfdefect.models.recipe import merge, nest
from tfdefect.models.registry import NETWORKS
from tfdefect.training.data.sampling import Sampler
from tfdefect.training.planning import preparation

KINDS = {"classify": "classes", "segment": "masks", "detect": "boxes", "instances": "instances"}
CLASSIFIER = {"network.depth": 10, "network.widths": [8, 8], "network.rbn_from_stage": 2, "train.batch": 8}


def data_for(parts, model):
    return parts[KINDS[NETWORKS[model].task]]


def planned(parts, model, size="edge", **settings):
    """The recipe, the description and the training views that `train` would use."""
    data = data_for(parts, model)
    changes = merge({"model": model, "size": size, "pretrained": "none", "train": {"batch": 2}}, nest(settings))
    dataset = preparation.read_data(data, changes)
    recipe, origin = preparation.prepare(changes, data, dataset, None)
    return recipe, origin.spec, Sampler(dataset.split("train"), recipe, origin.spec)
