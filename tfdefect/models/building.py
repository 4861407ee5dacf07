"""A network by name, for use in one's own Keras code."""

from typing import Any

from tfdefect.core.runtime import load_tensorflow
from tfdefect.models.recipe import make_recipe
from tfdefect.models.registry import fresh_network


def build_network(name: str, size: str = "edge", *, classes: int = 1, channels: int = 1, **settings: Any) -> Any:
    """A `keras.Model` with fresh weights. `settings` are the keys of the recipe's `network` table."""
    plain = {"model": name, "size": size, "pretrained": "none"}
    recipe = make_recipe(plain | {make_recipe(plain).builds: settings})
    load_tensorflow()
    return fresh_network(recipe, channels, classes)
