"""The arguments that `evaluate` and `calibrate` share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from .data_options import data_argument

Command = Callable[..., Any]


def model_and_data(split: str, split_help: str, several: bool = False) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        splits = click.Choice(["train", "val", "test", "all"])
        command = click.option("--split", type=splits, default=split, show_default=True, help=split_help)(command)
        data = data_argument if several else click.argument("data", type=click.Path(path_type=Path))
        return click.argument("model")(data(command))

    return decorate
