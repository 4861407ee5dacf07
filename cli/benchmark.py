import json
from typing import Any

import click

from .inspect_options import FiniteRange, rules_option, threads_option


@click.command()
@click.argument("model")
@click.argument("images", metavar="IMAGE_OR_FOLDER")
@rules_option
@threads_option
@click.option("--seconds", type=FiniteRange(0, 86400), default=3.0, show_default=True, help="Least time to run.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
def benchmark(as_json: bool, **options: Any) -> None:
    """Time a model on this machine, from decoded pixels to verdict, one image at a time."""
    from tfdefect import inspection

    timing = inspection.benchmark(**options)
    click.echo(json.dumps(timing.as_json()) if as_json else timing.as_text())
