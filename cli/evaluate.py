import json
from pathlib import Path
from typing import Any

import click

from .data_options import data_options
from .inspect_options import rules_option, threads_option
from .labelled_options import model_and_data


@click.command()
@model_and_data("test", "Which images to score. Only train and all include those that the model was trained on.")
@rules_option
@click.option("--report", type=click.Path(path_type=Path), metavar="FILE.html", help="Write a self-contained page.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@threads_option
@data_options
def evaluate(as_json: bool, **settings: Any) -> None:
    """Count escapes and overkill on labelled images, and score the model.

    MODEL is a run folder, a .tflite file, a SavedModel folder or a TF Serving URL. If DATA has no test split, every
    image that the model has not seen is scored. The exit status is 1 if no image could be inspected.
    """
    from tfdefect import evaluation

    result = evaluation.evaluate(**settings)
    click.echo(json.dumps(result.as_json(), allow_nan=False) if as_json else result.as_text())
    if settings["report"]:
        click.echo(f"Report: {settings['report']}", err=True)
    if result.errors == result.images:
        raise click.ClickException("No image could be inspected.")
