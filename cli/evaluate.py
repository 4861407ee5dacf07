import json
from pathlib import Path
from typing import Any

import click

from .calibrate import parse_share
from .data_options import data_options
from .inspect_options import rules_option, threads_option
from .labelled_options import model_and_data

report_option = click.option(
    "--report", type=click.Path(path_type=Path), metavar="FILE.html", help="Write a self-contained page."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def show(result: Any, as_json: bool, report: Path | None) -> None:
    if report:
        click.echo(f"Report: {report}", err=True)
    click.echo(json.dumps(result.as_json(), allow_nan=False) if as_json else result.as_text())


@click.command()
@model_and_data("test", "Which images to score. Only train and all include those that the model was trained on.")
@click.option(
    "--max-escape", callback=parse_share, metavar="P", help="The share of defective parts that may pass, as in 1%."
)
@click.option("--max-overkill", callback=parse_share, metavar="P", help="The share of clean parts that may fail.")
@click.option(
    "--max-stopped", callback=parse_share, metavar="P", help="The share of good parts that may fail or go to review."
)
@rules_option
@report_option
@json_option
@threads_option
@data_options
def evaluate(as_json: bool, **settings: Any) -> None:
    """Count escapes and overkill on labelled images, and say whether the model is fit for the line.

    MODEL is a run folder, a .tflite file, a SavedModel folder or a TF Serving URL. If DATA has no test split, every
    image that the model has not seen is scored. The limits change no verdict: without them, the model is held to
    those that it was calibrated for, or to assumed ones. The exit status is 1 if no image could be inspected.
    """
    from tfdefect import evaluation

    result = evaluation.evaluate(**settings)
    show(result, as_json, settings["report"])
    if result.errors == result.images:
        raise click.ClickException("No image could be inspected.")
