"""`tfdefect export`."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click

from tfdefect.export import FORMATS


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.option("--format", "kind", type=click.Choice(list(FORMATS)), required=True)
@click.option("--precision", type=click.Choice(["int8", "float16", "float32"]), help="For tflite.  [default: int8]")
@click.option(
    "--out", type=click.Path(path_type=Path), help="The file, or the folder of versions.  [default: saved_models/]"
)
@click.option("--data", type=click.Path(path_type=Path), help="The run's images, if they have moved.")
@click.option("--rules", type=click.Path(path_type=Path), metavar="FILE.toml", help="Store these rules in the export.")
@click.option(
    "--max-loss",
    type=click.FloatRange(0, 100),
    default=1.0,
    show_default=True,
    metavar="POINTS",
    help="How much accuracy, mIoU or mAP50 the export may lose.",
)
@click.option("--force", is_flag=True, help="Replace an existing .tflite file.")
def export(run: Path, kind: str, precision: str | None, **arguments: Any) -> None:
    """Export a run for a device or for TF Serving."""
    chosen = resolve_name(FORMATS[kind])
    if precision not in (None, *chosen.precisions):
        raise click.UsageError(f"--format {kind} is {' or '.join(chosen.precisions)}, not --precision {precision}.")
    click.echo(chosen.export(run, precision=precision, **arguments).as_text())
