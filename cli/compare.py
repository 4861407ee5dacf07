from typing import Any

import click

from .data_options import data_argument, data_options
from .evaluate import json_option, report_option, show
from .inspect_options import rules_option, threads_option


@click.command()
@click.argument("old")
@click.argument("new")
@data_argument
@rules_option
@report_option
@json_option
@threads_option
@data_options
def compare(as_json: bool, **settings: Any) -> None:
    """Say whether a new model is better than an old one, and show each verdict that changed.

    OLD and NEW are run folders, .tflite files, SavedModel folders or TF Serving URLs. Both inspect every image in DATA
    that neither has seen. The exit status is 1 if either could inspect no image.
    """
    from tfdefect import evaluation

    result = evaluation.compare(**settings)
    show(result, as_json, settings["report"])
    for name, each in result.models.items():
        if each.errors == each.images:
            raise click.ClickException(f"The {name} model could inspect no image.")
