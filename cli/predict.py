import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from .inspect_options import FiniteRange, rules_option, threads_option

COLOURS = {"pass": "green", "fail": "red", "review": "yellow", "error": "magenta"}


@click.command()
@click.argument("model")
@click.argument("images", nargs=-1, required=True, metavar="IMAGE_OR_FOLDER...")
@rules_option
@click.option("--min-score", type=FiniteRange(0, 1), help="List weaker defects too. The verdict stays the same.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON line per image.")
@click.option("--csv", type=click.Path(dir_okay=False, path_type=Path), help="Write a table with a row per image.")
@click.option("--masks", type=click.Path(file_okay=False, path_type=Path), help="Write each image's class mask here.")
@click.option("--overlays", type=click.Path(file_okay=False, path_type=Path), help="Draw each image's defects here.")
@click.option("--labelme", type=click.Path(file_okay=False, path_type=Path), help="Write labels to correct here.")
@threads_option
def predict(as_json: bool, **options: Any) -> None:
    """Give each image a verdict: pass, fail, review or error.

    MODEL is a run folder, a .tflite file, a SavedModel folder or a TF Serving URL. The exit status is 1 if any image
    has the verdict error, and 0 otherwise, also when parts fail.
    """
    from tfdefect.inspection import predict_each

    verdicts = Counter[str]()
    # In a terminal the lines themselves show the progress, and a bar would be drawn through them.
    for result in predict_each(**options, progress=not (sys.stdout and sys.stdout.isatty())):
        verdicts[result.verdict] += 1
        if as_json:
            click.echo(json.dumps(result.as_json()))
        else:
            verdict = click.style(f"{result.verdict:<6}", fg=COLOURS[result.verdict])
            click.echo(f"{verdict}  {result.as_text()}")
    if verdicts.total() > 1 and not as_json:
        tally = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in COLOURS)
        click.echo(f"{verdicts.total()} images: {tally}", err=True)
    if verdicts["error"]:
        raise SystemExit(1)
