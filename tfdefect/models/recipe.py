"""Making a recipe from a network's defaults, which are NAME.toml in its paper's folder, or reading a run's.

In such a file, plain tables hold for both sizes, `[edge.*]` and `[paper.*]` for one, and `extends` names a file to
start from. `[imagenet.*]` changes the `edge` size when it starts from pretrained weights. A setting of 0 or [] is
chosen from the data, and the run stores the choice.
"""

import difflib
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec

from tfdefect.artifacts.migrations import is_stored, migrate_recipe
from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.models.registry import NETWORKS, Network
from tfdefect.models.settings import NO_WEIGHTS, Recipe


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


def read_recipe(path: Path) -> dict[str, Any]:
    """A file's settings. Those that an older run stored are put into today's terms."""
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise TfdefectError(f"The recipe {path} cannot be read as UTF-8 TOML: {error}") from error
    return migrate_recipe(table, path) if is_stored(table) else table


def _preset(folder: str, name: str, size: str, pretrained: object) -> dict[str, Any]:
    table = tomllib.loads((resources.files("tfdefect.models") / folder / f"{name}.toml").read_text("utf-8"))
    base = _preset(folder, table.pop("extends"), size, pretrained) if "extends" in table else {}
    sizes = {key: table.pop(key, {}) for key in ("edge", "paper", "imagenet")}
    preset = merge(merge(base, table), sizes.get(size, {}))
    scratch = (preset.get("pretrained", "") if pretrained is None else pretrained) in NO_WEIGHTS
    return preset if scratch or size != "edge" else merge(preset, sizes["imagenet"])


def _suggest(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), 1)
    return f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(known) or 'none'}."


def _absent(table: Mapping[str, Any], other: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each key that `other` lacks, and a suggestion. Data options hold the user's names, and are off if unstated."""
    for key, value in table.items():
        if key not in other:
            yield prefix + key, _suggest(key, other)
        elif isinstance(value, dict) and isinstance(other[key], dict) and key != "data":
            yield from _absent(value, other[key], f"{prefix}{key}.")


def _network(model: object) -> Network:
    if not isinstance(model, str) or model not in NETWORKS:
        raise TfdefectError(f"There is no model {model!r}. {_suggest(str(model), NETWORKS)}")
    return NETWORKS[model]


def _typed(table: Mapping[str, Any], source: object) -> Recipe:
    try:
        return msgspec.convert(table, _network(table.get("model")).recipe)
    except msgspec.ValidationError as error:
        raise TfdefectError(f"{source} is not valid: {str(error).replace('$.', '')}.") from error


def make_recipe(changes: Mapping[str, Any]) -> Recipe:
    """The defaults of `changes["model"]` at its size, with the changes applied and checked."""
    model, size = changes["model"], changes.get("size", "edge")
    if size not in (sizes := _network(model).sizes):
        raise TfdefectError(f"{model} has no size {size!r}. {_suggest(str(size), sizes)}")
    preset = _preset(_network(model).folder, model, str(size), changes.get("pretrained"))
    defaults = msgspec.to_builtins(_typed({"model": model, "size": size} | preset, "The recipe"))
    for key, suggestion in _absent(changes, defaults):
        raise TfdefectError(f"{model} has no recipe key {key!r}. {suggestion}")
    return _typed(merge(defaults, changes), "The recipe")


def stored_recipe(folder: RunFolder) -> Recipe:
    """A run's own settings and no others, so that a change of default never reaches it."""
    stored = read_recipe(folder.recipe_file)
    recipe = _typed(stored, folder.recipe_file)
    for key, _ in _absent(msgspec.to_builtins(recipe), stored):
        raise TfdefectError(f"{folder.recipe_file} is damaged: it lacks {key}.")
    return recipe
