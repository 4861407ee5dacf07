"""`tfdefect train`."""

import shlex
import time
from pathlib import Path
from typing import Any

import click

from .data_options import data_argument, data_options
from .inspect_options import FiniteRange


def _settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    import tomllib

    settings = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise click.BadParameter(f"{pair!r} should look like train.batch=8.")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = text  # a bare word
    return settings


@click.command()
@data_argument
@click.option("--model", metavar="NAME", help="One of `tfdefect models`. By default it follows from the labels.")
@click.option("--size", type=click.Choice(["edge", "paper"]), help="Small and fast (the default), or as published.")
@click.option("--minutes", type=FiniteRange(0, min_open=True), help="Time for the whole command.  [default: 10]")
@click.option("--epochs", type=click.IntRange(1), help="Train for this many passes instead; the result is repeatable.")
@click.option(
    "--max-ms",
    type=FiniteRange(0, min_open=True),
    metavar="MS",
    help="The time allowed for a part on this machine. It buys accuracy.",
)
@click.option("--out", type=click.Path(path_type=Path), metavar="RUN", help="[default: saved_models/DATA-MODEL]")
@click.option(
    "--pretrained", metavar="SOURCE", help="ResNet weights: a Hugging Face name, a .safetensors file or none."
)
@click.option("--from", "parent", type=click.Path(path_type=Path), metavar="RUN", help="Fine-tune this run.")
@click.option(
    "--recipe", type=click.Path(path_type=Path), metavar="FILE.toml", help="Settings, as in a run's recipe.toml."
)
@click.option("--set", "settings", metavar="KEY=VALUE", multiple=True, callback=_settings, help="Change one setting.")
@click.option("--seed", type=click.IntRange(0), help="Seeds the split, the weights and the augmentation.  [default: 0]")
@click.option("--resume", is_flag=True, help="Go on with an interrupted run.")
@data_options
def train(data: tuple[Path, ...], **arguments: Any) -> None:
    """Train an inspector on labelled images, or on images of good parts alone."""
    started = time.monotonic() - time.process_time()  # the interpreter's own start counts too
    if arguments["minutes"] and arguments["epochs"]:
        raise click.UsageError("Give --minutes or --epochs, not both.")
    import tfdefect

    trained = tfdefect.train(data, started=started, **arguments)
    if evaluation := trained.evaluation:
        click.echo(f"Run:    {trained.run}\nReport: {trained.run / 'report.html'}\n\n{evaluation.as_text()}")
        if evaluation.conclusion.fitness == "fit" or evaluation.conclusion.promising:
            click.echo(f"\nTo use it: tfdefect export {shlex.quote(str(trained.run))} --format tflite")
    if trained.comparison:
        click.echo(f"\n{trained.comparison.as_text()}")
