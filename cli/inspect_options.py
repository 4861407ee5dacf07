"""Options of the commands that run a model."""

import math
from pathlib import Path
from typing import Any

import click


class FiniteRange(click.FloatRange):
    """Every comparison with nan is false, so a plain range lets it in."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


rules_option = click.option(
    "--rules",
    type=click.Path(path_type=Path),
    metavar="FILE.toml",
    help="Acceptance rules, in place of any stored in the model.",
)
threads_option = click.option("--threads", type=click.IntRange(1, 1024), help="Cores to use.  [default: all]")
