"""Finding ImageNet weights, and fitting a recipe to them. Needs no TensorFlow."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfdefect.errors import TfdefectError
from tfdefect.recipes import Recipe

logger = logging.getLogger(__name__)
WEIGHTS_FILE = "model.safetensors"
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

    if isinstance(cached := hub.try_to_load_from_cache(source, WEIGHTS_FILE), str):
        return Path(cached)
    logger.info("Downloading %s.", source)
    try:
        return Path(hub.hf_hub_download(source, WEIGHTS_FILE))
    except Exception as error:  # the hub's client has no common base for its network errors
        raise TfdefectError(f"{source} could not be downloaded ({type(error).__name__}).") from error


def resnet_depth(file: Path) -> int:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(file, "numpy") as weights:
            names = set(weights.keys())
            standard = "conv1.weight" in names and weights.get_slice("conv1.weight").get_shape() == [64, 3, 7, 7]
    except (SafetensorError, OSError) as error:
        raise TfdefectError(f"{file} is not a .safetensors file ({error}).") from error
    blocks = sum(bool(re.fullmatch(r"layer3\.\d+\.conv1\.weight", name)) for name in names)
    depth = DEPTHS.get((blocks, "layer1.0.conv3.weight" in names))
    if not (standard and depth):
        raise TfdefectError(f"{file} is not a ResNet-18, 34, 50 or 101 with timm's or torchvision's layer names.")
    return depth


def adopt_pretrained(recipe: Recipe, changes: Mapping[str, Any]) -> list[str]:
    """Give the network the ResNet that the weights are for. Returns notes for the run.

    Weights that the user asked for must be had; a default that cannot be had is left out.
    """
    if recipe.pretrained in ("", "none"):
        return []
    try:
        depth = resnet_depth(find_weights(recipe.pretrained))
    except TfdefectError as error:
        if "pretrained" in changes:
            raise
        recipe.pretrained = "none"
        return [f"{error} Training from scratch, which needs more time for the same accuracy."]
    if "encoder" in recipe.network:
        recipe.network["encoder"] = recipe.network["encoder"] or depth
    else:
        recipe.network |= {"depth": depth, "widths": [64, 128, 256, 512]} | changes.get("network", {})
    return []
