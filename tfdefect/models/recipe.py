"""A recipe holds every setting of a run. Each network's defaults are a TOML file in this folder.

In such a file, plain tables hold for both sizes, `[edge.*]` and `[paper.*]` for one, and `extends` names a file to
start from. `[imagenet.*]` changes the `edge` size when it starts from pretrained weights, and `[long.*]` changes that
again for a budget of LONG_MINUTES or more. A setting of 0 or [] is chosen from the data, and the run stores the choice.
"""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.options import DataOptions
from tfdefect.models.registry import MOBILENET, NETWORKS

NO_WEIGHTS = "", "none"
LONG_MINUTES = 20
UNSTATED: dict[str, dict[str, Any]] = {
    "mask-rcnn": {"network": {"stem_kernel": 7, "fine_kernel": 3}},
    "yolov3": {"boxes": {"voted": 0}, "augment": {"stretch": 0.0}},
    "cs-model": {"augment": {"stretch": 0.0}},
}
"""What a stored recipe means by leaving out a key that is younger than it."""

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Side = Annotated[int, Meta(ge=0, le=4096, multiple_of=32)]


class InputSettings(Struct, forbid_unknown_fields=True):
    mode: Literal["auto", "whole", "tiles"] = "auto"
    height: Side = 0
    width: Side = 0
    side: Side = 256
    """What an automatic size aims at: a whole image gets about side² pixels, and a tile has this side."""
    overlap: Count = 32
    channels: Literal[0, 1, 3] = 0
    bits: Annotated[int, Meta(ge=0, le=16)] = 0
    normalise: Literal["dataset", "exposure", "contrast"] = "dataset"
    median: bool = False
    mean: Amount = 0.0
    deviation: Amount = 0.0


class TrainSettings(Struct, forbid_unknown_fields=True):
    optimizer: Literal["adam", "muon", "sgd"] = "adam"
    learning_rate: Annotated[float, Meta(gt=0)] = 4e-3
    final_share: Share = 0.01
    weight_decay: Amount = 0.0
    l2: Amount = 0.0
    batch: Annotated[int, Meta(ge=2, le=4096)] = 16
    crop: Side = 0
    """Train on crops of at most this side; 0 takes the whole input."""
    clean_share: Share = 0.25
    frozen_stages: Annotated[int, Meta(ge=0, le=4)] = 2
    encoder_rate: Share = 0.25
    """The learning rate of pretrained layers, as a share of the others'."""
    precision: Literal["auto", "float32", "mixed_bfloat16"] = "auto"
    xla: Literal["auto", "on", "off"] = "auto"
    checkpoint_seconds: Amount = 30.0


class AugmentSettings(Struct, forbid_unknown_fields=True):
    flip: bool = True
    transpose: Share = 0.0
    rotate: Annotated[float, Meta(ge=0, le=180)] = 0.0
    scale: Annotated[float, Meta(ge=0, le=1)] = 0.15
    stretch: Share = 0.0
    """As `scale`, but for the width and the height apart."""
    shift: Share = 0.05
    brightness: Share = 0.2
    contrast: Share = 0.2
    paste: Share = 0.0


class Recipe(Struct, forbid_unknown_fields=True, kw_only=True):
    model: str
    size: Literal["edge", "paper"] = "edge"
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    minutes: Amount = 10.0
    epochs: Count = 0
    pretrained: str = "none"
    data: DataOptions = field(default_factory=DataOptions)
    input: InputSettings = field(default_factory=InputSettings)
    network: dict[str, Any] = field(default_factory=dict)
    loss: dict[str, Any] = field(default_factory=dict)
    boxes: dict[str, Any] = field(default_factory=dict)
    train: TrainSettings = field(default_factory=TrainSettings)
    augment: AugmentSettings = field(default_factory=AugmentSettings)

    @property
    def is_pretrained(self) -> bool:
        return self.pretrained not in NO_WEIGHTS


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge(merged[key], value) if nested else value
    return merged


def nest(dotted: Mapping[str, Any]) -> dict[str, Any]:
    """{"train.batch": 8} becomes {"train": {"batch": 8}}."""
    nested: dict[str, Any] = {}
    for key, value in dotted.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        nested = merge(nested, value)
    return nested


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise TfdefectError(f"The recipe {path} cannot be read as UTF-8 TOML: {error}") from error


def _preset(folder: str, name: str, size: str, pretrained: object, long: bool) -> dict[str, Any]:
    table = tomllib.loads((resources.files("tfdefect.models") / folder / f"{name}.toml").read_text("utf-8"))
    base = _preset(folder, table.pop("extends"), size, pretrained, long) if "extends" in table else {}
    sizes = {key: table.pop(key, {}) for key in ("edge", "paper", "imagenet", "long")}
    preset = merge(merge(base, table), sizes.get(size, {}))
    scratch = (preset.get("pretrained", "") if pretrained is None else pretrained) in NO_WEIGHTS
    if scratch or size != "edge":
        return preset
    return merge(merge(preset, sizes["imagenet"]), sizes["long"] if long else {})


def _suggest(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(str(word), list(known), 1)
    return f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(known) or 'none'}."


def _check(changes: Mapping[str, Any], defaults: Mapping[str, Any], model: str, prefix: str = "") -> None:
    """Refuse keys that the defaults lack, and values of another kind; msgspec then checks the typed tables."""
    for key, value in changes.items():
        if key not in defaults:
            raise TfdefectError(f"{model} has no recipe key {prefix + key!r}. {_suggest(key, defaults)}")
        default = defaults[key]
        if isinstance(default, dict) and isinstance(value, dict):
            if key != "data":
                _check(value, default, model, f"{prefix}{key}.")
        elif (key, value) == ("encoder", MOBILENET):
            continue
        elif prefix.startswith(("network", "loss", "boxes")) and not _fits(value, default):
            raise TfdefectError(f"The recipe key {prefix + key!r} takes a value like {default!r}, not {value!r}.")


def _fits(value: Any, default: Any) -> bool:
    if isinstance(default, list):
        return isinstance(value, list) and all(
            _fits(item, (default or [[1.0] if isinstance(item, list) else 1.0])[0]) for item in value
        )
    if type(default) in (int, float):
        return type(value) in (int, type(default)) and value >= 0
    return type(value) is type(default)


def make_recipe(changes: Mapping[str, Any]) -> Recipe:
    """The defaults of `changes["model"]` at its size, with the changes applied and checked."""
    model = changes["model"]
    if not isinstance(model, str) or model not in NETWORKS:
        raise TfdefectError(f"There is no model {model!r}. {_suggest(model, NETWORKS)}")
    minutes = changes.get("minutes")
    long = isinstance(minutes, int | float) and minutes >= LONG_MINUTES and not changes.get("epochs")
    preset = _preset(NETWORKS[model].module, model, str(changes.get("size", "edge")), changes.get("pretrained"), long)
    defaults = merge(msgspec.to_builtins(Recipe(model=model)), preset)
    _check(changes, defaults, model)
    try:
        return msgspec.convert(merge(defaults, changes), Recipe)
    except msgspec.ValidationError as error:
        raise TfdefectError(f"The recipe is not valid: {str(error).replace('$.', '')}.") from error


def stored_recipe(folder: RunFolder) -> Recipe:
    stored = {"model": None} | read_toml(folder.recipe_file)
    return make_recipe(merge(UNSTATED.get(str(stored["model"]), {}), stored))
