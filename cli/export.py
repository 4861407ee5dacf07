"""`tfdefect export`."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click

from tfdefect.export import FORMATS

from .inspect_options import FiniteRange


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.option("--format", "kind", type=click.Choice(list(FORMATS)), required=True)
@click.option("--precision", type=click.Choice(["int8", "float16", "float32"]), help="For tflite.  [default: int8]")
@click.option(
    "--out", type=click.Path(path_type=Path), help="The file, or the folder of versions.  [default: saved_models/]"
)
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    multiple=True,
    help="The run's images, if they have moved; once for each folder.",
)
@click.option("--rules", type=click.Path(path_type=Path), metavar="FILE.toml", help="Store these rules in the export.")
@click.option(
    "--max-loss",
    type=FiniteRange(0, 100),
    default=1.0,
    show_default=True,
    metavar="POINTS",
    help="How much accuracy, mIoU or mAP50 the export may lose, and how many more good parts in 100 it may stop.",
)
@click.option("--force", is_flag=True, help="Replace an existing .tflite file.")
@click.option("--drop-calibration", is_flag=True, help="Take the run's thresholds over a calibrated earlier export's.")
@click.option("--verbose", is_flag=True, help="Also count the operators that stay in float or run slowly.")
def export(run: Path, kind: str, precision: str | None, **arguments: Any) -> None:
    """Export a run for a device or for TF Serving."""
    chosen = resolve_name(FORMATS[kind])
    if precision not in (None, *chosen.precisions):
        raise click.UsageError(f"--format {kind} is {' or '.join(chosen.precisions)}, not --precision {precision}.")
    click.echo(chosen.export(run, precision=precision, **arguments).as_text())
