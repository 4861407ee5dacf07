"""The arguments that `evaluate` and `calibrate` share."""

from collections.abc import Callable
from typing import Any

import click

from .data_options import data_argument

Command = Callable[..., Any]


def model_and_data(split: str, split_help: str) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        splits = click.Choice(["train", "val", "test", "all"])
        command = click.option("--split", type=splits, default=split, show_default=True, help=split_help)(command)
        return click.argument("model")(data_argument(command))

    return decorate
