"""`tfdefect demo`."""

import shlex
from pathlib import Path

import click

from tfdefect.core.errors import TfdefectError

from .inspect_options import FiniteRange


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default="tfdefect-demo")
@click.option("--minutes", type=FiniteRange(0, min_open=True), default=1.25, show_default=True, help="For training.")
def demo(folder: Path, minutes: float) -> None:
    """Make up some parts, then train, evaluate, export and predict."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise TfdefectError(f"{folder} already exists. Name another folder: tfdefect demo DIR.")
    import tfdefect
    from tfdefect.synthetic import write_dataset

    def step(title: str, *command: object) -> None:
        click.secho(f"\n{title}", bold=True, err=True)
        if command:
            click.echo(f"$ tfdefect {shlex.join(map(str, command))}", err=True)

    run, model, report, overlays = (folder / name for name in ("run", "inspector.tflite", "report.html", "overlays"))
    step("1/6 Making up brushed-metal parts with scratches, pits and stains")
    data = write_dataset(folder / "data", images=240)["masks"]
    step(
        "2/6 Training", "train", data, "--model", "cascade", "--pretrained", "none", "--minutes", minutes, "--out", run
    )
    tfdefect.train(data, model="cascade", pretrained="none", minutes=minutes, out=run)
    step("3/6 Exporting", "export", run, "--format", "tflite", "--out", model)
    click.echo(tfdefect.export_tflite(run, model).as_text())
    step("4/6 Evaluating the exported file on parts it has never seen", "evaluate", model, data, "--report", report)
    click.echo(tfdefect.evaluate(model, data, report=report).as_text())
    photos = data / "test" / "images"
    step("5/6 Predicting", "predict", model, photos, "--overlays", overlays)
    results = tfdefect.predict(model, photos, overlays=overlays)
    for result in results[:: len(results) // 5]:
        click.echo(f"{result.verdict.upper():6}  {result.as_text()}")
    unseen = write_dataset(folder / "unseen", 5, seed=1, kinds=["classes"], defects=["scuff"], clean_share=0)["classes"]
    step(
        "6/6 Predicting scuffed parts, a kind that was never labelled",
        "predict",
        model,
        unseen,
        "--overlays",
        overlays / "unseen",
    )
    for result in tfdefect.predict(model, unseen, overlays=overlays / "unseen"):
        click.echo(f"{result.verdict.upper():6}  {result.as_text()}")
    click.echo(
        f"\nPictures of what it found: {overlays}\n"
        f"The report, for a browser:  {report}\n"
        f"Each kind of label:         {folder / 'data'}\n\n"
        "For your own photos:\n"
        "  tfdefect check YOUR_FOLDER\n"
        "  tfdefect train YOUR_FOLDER"
    )
