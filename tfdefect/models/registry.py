"""The networks. This table needs no TensorFlow.

A paper's folder holds `settings.py` (the types of its recipe), NAME.toml (its defaults), `network.py` and `model.py`.
The builder NAME in `network.py` takes `(channels, classes, settings)`, and returns a functional Keras model from
normalised images, whose sides are multiples of 32, to a dict of raw outputs.
"""

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from tfdefect.artifacts.description import Spec, TaskName
from tfdefect.models.fabric.settings import FabricRecipe
from tfdefect.models.light_guide.settings import LightGuideRecipe
from tfdefect.models.phone.settings import AttentionUnet, Cascade, ClassLoss, Composite, Gate, MaskLoss, Phone, Unet
from tfdefect.models.ring.settings import RingRecipe
from tfdefect.models.screen.settings import AnomalyRecipe
from tfdefect.models.settings import Recipe
from tfdefect.models.steel.settings import SteelRecipe

if TYPE_CHECKING:
    from tfdefect.models.model import Model


class Network(NamedTuple):
    folder: str
    task: TaskName
    paper: str
    model: str
    """Its class in the folder's `model.py`."""
    recipe: type[Recipe]
    idea: str
    sizes: tuple[str, ...] = ("edge", "paper")


_steel = partial(Network, "steel", "classify", "Chen, Li and Zhang (steel strip)")
_phone = partial(Network, "phone", "segment", "Ren, Li and Dai (phone screens)")
_fabric = partial(Network, "fabric", "segment", "Zhao, Zhang, Ma and Ren (fabric)")
_ring = partial(Network, "ring", "detect", "Shi and Chen (ring workpieces)")
_light_guide = partial(Network, "light_guide", "instances", "Wang and Li (light-guide plates)")
NETWORKS = {
    "rbn-resnet": _steel("Classifier", SteelRecipe, "multi-scale stem, RBN"),
    "unet": _phone("MaskModel", Phone[Unet, MaskLoss], "the classic U-Net"),
    "seg-classifier": _phone("ClassModel", Phone[Gate, ClassLoss], "a coarse map and a tile classifier"),
    "attention-unet": _phone("MaskModel", Phone[AttentionUnet, MaskLoss], "attention gates on the skips"),
    "cascade": _phone("CascadeModel", Phone[Cascade, ClassLoss], "segments only the flagged tiles"),
    "composite": _phone("ClassModel", Phone[Composite, ClassLoss], "U-Net and classifier in one"),
    "cs-model": _fabric("CsModel", FabricRecipe, "MSCA, summed side outputs"),
    "yolov3": _ring("Yolo", RingRecipe, "fine heads, clustered anchors"),
    "mask-rcnn": _light_guide("MaskRcnn", LightGuideRecipe, "PinFPN, SE-skip mask head"),
    "anomaly": Network(
        "screen",
        "anomaly",
        "Roth et al. (PatchCore)",
        "Screen",
        AnomalyRecipe,
        "learns from good parts alone",
        ("edge",),
    ),
}


def fresh_network(recipe: Recipe, channels: int, classes: int) -> Any:
    module = import_module(f"{__package__}.{NETWORKS[recipe.model].folder}.network")
    return getattr(module, recipe.model.replace("-", "_"))(channels, classes, getattr(recipe, recipe.builds))


def build_model(recipe: Recipe, spec: Spec) -> "Model":
    """The recipe's network, with fresh weights, inside its model."""
    entry = NETWORKS[recipe.model]
    return getattr(import_module(f"{__package__}.{entry.folder}.model"), entry.model)(recipe, spec)
