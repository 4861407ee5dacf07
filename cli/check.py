"""`tfdefect check`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .data_options import data_argument, data_options

if TYPE_CHECKING:
    from tfdefect.datasets import DataOptions, Summary


@click.command()
@data_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--sheet", type=click.Path(path_type=Path), metavar="FILE.png", help="Draw the labels as they were read.")
@click.option("--seed", default=0, show_default=True, help="The seed of an automatic split.")
@data_options
def check(data: tuple[Path, ...], as_json: bool, sheet: Path | None, seed: int, options: "DataOptions") -> None:
    """Count a data set, list its problems, and say what `train` would make of it.

    Exits with 1 if a problem stops the data from being read.
    """
    from tfdefect import datasets
    from tfdefect.core.terminal import printable

    summary = datasets.check(data, options, seed)
    training = _training(summary)
    if as_json:
        click.echo(json.dumps(summary.as_json() | {"training": training}))
    else:
        click.echo(f"{summary.as_text()}\n{printable(training['message'])}")
    if sheet is not None:
        from tfdefect.datasets.sheet import write_sheet

        write_sheet(sheet, summary.dataset)
        click.echo(f"Wrote {sheet}.", err=True)
    if summary.stopping:
        raise SystemExit(1)


def _training(summary: "Summary") -> dict[str, Any]:
    """What `train` would do, by the same functions, which need no TensorFlow."""
    from tfdefect.core.errors import TfdefectError
    from tfdefect.models.registry import NETWORKS
    from tfdefect.training.planning.choices import check_trainable, choose_model

    try:
        if summary.stopping:
            raise TfdefectError("Settle its problems first.")
        model = choose_model(summary.usable)
        check_trainable(summary.usable, model)
    except TfdefectError as error:
        return {"possible": False, "model": None, "task": None, "message": f"`train` cannot use this data. {error}"}
    task, count = NETWORKS[model].task, len(summary.usable.split("train"))
    message = f"`train` can use this data: it would train {model} (task: {task}) on {count} images."
    return {"possible": True, "model": model, "task": task, "message": message}
