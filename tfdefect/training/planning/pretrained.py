"""Finding ImageNet weights, and fitting a recipe to them. Needs no TensorFlow."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfdefect.core.errors import TfdefectError
from tfdefect.models.recipe import make_recipe
from tfdefect.models.settings import MOBILENET, Encoder, Recipe

logger = logging.getLogger(__name__)
WEIGHTS_FILE = "model.safetensors"
REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "timm/mobilenetv2_100.ra_in1k": "5afa12513b048c79b9147a5d210e9bdc50035481",
    "timm/mobilenetv4_conv_small.e2400_r224_in1k": "331fb803779522b685cf942e15f914fb6741c1eb",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}
"""The commits that were tested, so that a new upload cannot change what a command trains. Others get the newest."""
DEPTHS = {(2, False): 18, (6, False): 34, (6, True): 50, (23, True): 101}
"""By the number of blocks in the third stage, and whether they are bottlenecks."""


def find_weights(source: str) -> Path:
    """A .safetensors file, a folder that holds one, or a Hugging Face name, which is downloaded once."""
    if (path := Path(source)).exists():
        return path / WEIGHTS_FILE if path.is_dir() else path
    if path.suffix in (".safetensors", ".pt", ".pth", ".bin") or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        raise TfdefectError(
            f"The pretrained weights {source} are neither a file nor a name like timm/resnet18.a1_in1k."
        )
    import huggingface_hub as hub

    revision = REVISIONS.get(source)
    if isinstance(cached := hub.try_to_load_from_cache(source, WEIGHTS_FILE, revision=revision), str):
        return Path(cached)
    logger.info("Downloading %s.", source)
    try:
        # Without a network, the download itself would retry for 23 seconds of the budget.
        hub.get_hf_file_metadata(hub.hf_hub_url(source, WEIGHTS_FILE, revision=revision), timeout=5)
        return Path(hub.hf_hub_download(source, WEIGHTS_FILE, revision=revision))
    except Exception as error:  # the hub's client has no common base for its network errors
        raise TfdefectError(f"{source} could not be downloaded ({type(error).__name__}).") from error


def encoder_of(file: Path) -> Encoder:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(file, "numpy") as weights:
            shapes = {name: weights.get_slice(name).get_shape() for name in weights.keys()}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise TfdefectError(f"{file} is not a .safetensors file ({error}).") from error
    if shapes.get("blocks.3.5.pw_proj.conv.weight") == [128, 512, 1, 1]:
        return MOBILENET
    blocks = sum(bool(re.fullmatch(r"layer3\.\d+\.conv1\.weight", name)) for name in shapes)
    depth = DEPTHS.get((blocks, "layer1.0.conv3.weight" in shapes))
    if not (shapes.get("conv1.weight") == [64, 3, 7, 7] and depth):
        raise TfdefectError(
            f"{file} is not a ResNet-18, 34, 50 or 101, or a MobileNetV4-Conv-Small, with timm's layer names."
        )
    return depth


def _from_scratch(changes: Mapping[str, Any], cause: str) -> tuple[Recipe, list[str]]:
    note = f"{cause} Training from scratch, which needs more time for the same accuracy."
    return make_recipe({**changes, "pretrained": "none"}), [note]


def starting_recipe(changes: Mapping[str, Any]) -> tuple[Recipe, list[str]]:
    """The recipe, with the encoder that its weights are for, and notes for the run.

    Weights that the user asked for must be had; a default that cannot be had is left out.
    """
    recipe, asked = make_recipe(changes), "pretrained" in changes
    if not recipe.is_pretrained:
        return recipe, []
    try:
        encoder = encoder_of(find_weights(recipe.pretrained))
    except TfdefectError as error:
        if asked:
            raise
        return _from_scratch(changes, str(error))
    stated = changes.get("network", {})
    if not (asked or (recipe.network.fits(encoder) and stated.keys().isdisjoint(recipe.network.own_encoder))):
        return _from_scratch(changes, f"{recipe.pretrained} does not fit these network settings.")
    recipe.network.adopt(encoder, asked, stated)
    return recipe, []
