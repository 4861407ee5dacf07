"""What older runs meant by the settings that they did not store. A new recipe key needs its line here."""

from collections.abc import Mapping
from copy import copy
from functools import reduce
from typing import Any

from tfdefect.core.errors import TfdefectError

RECIPE_VERSION = 3
ALWAYS_STORED = {"model", "size", "seed", "epochs", "data", "input", "network", "loss", "boxes", "train", "augment"}
VERSION_1: dict[str, Any] = {
    "augment.stretch": 0.0,
    "input.exact": False,
    "train.warm_up": 0.04,
    "train.clip_norm": 10.0,
    "train.beta2": 0.99,
    "screen": {
        "encoder": "off",
        "pretrained": "",
        "max_ms": 0.0,
        "height": 0,
        "width": 0,
        "deviation": 0.0,
        "blocks": 12,
    }
    | {"patches": 1024, "dimensions": 128, "heads": 0, "head_width": 32, "steps": 600},
}
VERSION_1_BY_MODEL: dict[str, dict[str, Any]] = {
    "mask-rcnn": {"network.stem_kernel": 7, "network.fine_kernel": 3},
    "yolov3": {"boxes.voted": 0},
    "cs-model": {"network.deep_stages": 2, "network.deep_kernels": []},
    "cascade": {"network.gate.encoder": 0},
}
ALWAYS_PRETRAINED = {("cs-model", "edge"), ("rbn-resnet", "edge")}
"""In every version these start from ImageNet weights unless the user declines."""
VERSION_2: dict[str, Any] = {"input.detail": 1.0, "screen.depth": "full"}
VERSION_2_BY_MODEL: dict[str, dict[str, Any]] = {"yolov3": {"boxes.views": 1}}
UNSTATED = (VERSION_1, VERSION_1_BY_MODEL), (VERSION_2, VERSION_2_BY_MODEL)


def is_stored(recipe: Mapping[str, Any]) -> bool:
    """Whether a run wrote it. A person writes only the keys to change."""
    return recipe.keys() >= ALWAYS_STORED


def migrate_recipe(recipe: dict[str, Any], source: object) -> dict[str, Any]:
    """A run's recipe in today's terms. Version 1 did not state its version."""
    version = recipe.get("version", 1)
    if version not in range(1, RECIPE_VERSION + 1):
        raise TfdefectError(f"{source} has version {version}, and this tfdefect reads up to {RECIPE_VERSION}. Upgrade.")
    for common, by_model in UNSTATED[int(version) - 1 :]:
        for path, value in (common | by_model.get(str(recipe["model"]), {})).items():
            *tables, key = path.split(".")
            try:
                reduce(lambda table, name: table.setdefault(name, {}), tables, recipe).setdefault(key, copy(value))
            except AttributeError as error:
                raise TfdefectError(f"{source} is damaged: {'.'.join(tables)} is not a table.") from error
    if version == 1 and recipe["model"] == "cs-model":  # MSCA also shrank each unit's second convolution
        recipe["network"].setdefault("second_kernel", 1 if recipe["network"].get("msca") else 0)
    return recipe | {"version": RECIPE_VERSION}
