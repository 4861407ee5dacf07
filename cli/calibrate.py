from typing import Any

import click

from .data_options import data_options
from .inspect_options import FiniteRange, rules_option, threads_option
from .labelled_options import model_and_data


def parse_share(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    is_percent = text.strip().endswith("%")
    try:
        share = round(float(text.strip().removesuffix("%")) / (100 if is_percent else 1), 12)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a share. Write it as 1% or as 0.01.") from None
    if not is_percent and 1 <= share < 100:
        raise click.BadParameter(f"{text} is ambiguous. Write {share:g}% or {share / 100:g}.")
    if not 0 <= share < 1:
        raise click.BadParameter(f"{text} must be at least 0% and under 100%.")
    return share


@click.command()
@model_and_data("val", "Which images to fit on. Those that the model was trained on are never used.")
@click.option(
    "--max-escape", callback=parse_share, metavar="P", help="Pass at most this share of defective parts, as in 1%."
)
@click.option("--max-overkill", callback=parse_share, metavar="P", help="Fail at most this share of clean parts.")
@click.option("--review", is_flag=True, help="Set a review band, taking 0% for a limit that is not given.")
@click.option(
    "--escape-cost",
    type=FiniteRange(0, min_open=True),
    default=5.0,
    show_default=True,
    help="Without a limit: how many overkills one escape costs.",
)
@rules_option
@click.option("--dry-run", is_flag=True, help="Show the thresholds, and leave the model as it is.")
@click.option("--force", is_flag=True, help="Store even thresholds that fail most clean images.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@threads_option
@data_options
def calibrate(as_json: bool, **settings: Any) -> None:
    """Refit a model's thresholds without training, and store them in it.

    MODEL is a run folder, a .tflite file or a SavedModel folder. With both limits, the parts that cannot be passed
    or failed within them go to review.
    """
    import msgspec

    from tfdefect import evaluation
    from tfdefect.evaluation.text import thresholds_text

    thresholds = evaluation.calibrate(**settings)
    click.echo(msgspec.json.encode(thresholds).decode() if as_json else thresholds_text(thresholds))
    click.echo("Nothing was stored." if settings["dry_run"] else f"Stored in {settings['model']}.", err=True)
