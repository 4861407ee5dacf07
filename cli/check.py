"""`tfdefect check`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .data_options import data_argument, data_options

if TYPE_CHECKING:
    from tfdefect.datasets import DataOptions


@click.command()
@data_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--sheet", type=click.Path(path_type=Path), metavar="FILE.png", help="Draw the labels as they were read.")
@click.option("--seed", default=0, show_default=True, help="The seed of an automatic split.")
@data_options
def check(data: tuple[Path, ...], as_json: bool, sheet: Path | None, seed: int, options: "DataOptions") -> None:
    """Count a data set and list its problems.

    Exits with 1 if a problem would stop training.
    """
    from tfdefect import datasets

    summary = datasets.check(data, options, seed)
    click.echo(json.dumps(summary.as_json()) if as_json else summary.as_text())
    if sheet is not None:
        from tfdefect.datasets.sheet import write_sheet

        write_sheet(sheet, summary.dataset)
        click.echo(f"Wrote {sheet}.", err=True)
    if summary.blocking and not (options.skip_bad and summary.dataset.samples):
        raise SystemExit(1)
