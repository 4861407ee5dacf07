"""`tfdefect serve`."""

from pathlib import Path
from typing import Any

import click

from .inspect_options import FiniteRange, rules_option, threads_option

FOLDER, POSITIVE = click.Path(file_okay=False, path_type=Path), FiniteRange(0, 1e6, min_open=True)


@click.command()
@click.argument("model")
@click.option("--port", type=click.IntRange(0, 65535), help="0 takes any free one.  [default: 8000]")
@click.option("--host", metavar="ADDRESS", help="Any but loopback needs a token.  [default: 127.0.0.1]")
@click.option("--token", envvar="TFDEFECT_TOKEN", show_envvar=True, help="What every client must send.")
@click.option("--watch", type=FOLDER, metavar="DIR", help="Judge each image that appears here.")
@click.option("--records", type=FOLDER, metavar="DIR", help="Where verdicts and images are kept.  [default: records]")
@rules_option
@click.option("--mqtt", metavar="URL", envvar="TFDEFECT_MQTT", show_envvar=True, help="Publish to mqtt://HOST/TOPIC.")
@click.option("--keep-gb", type=FiniteRange(0, 1e6), metavar="GB", help="Room for kept images.  [default: 5]")
@click.option("--keep-passes", type=click.IntRange(0), metavar="N", help="Keep one pass's image in N.  [default: 100]")
@click.option("--max-mb", type=POSITIVE, metavar="MB", help="The largest image file.  [default: 64]")
@click.option("--deadline", type=POSITIVE, metavar="S", help="A request is `error` after this.  [default: 10]")
@click.option("--patience", type=POSITIVE, metavar="S", help="A stalled file is `error` after this.  [default: 10]")
@threads_option
def serve(model: str, **options: Any) -> None:
    """Give verdicts over HTTP or for a watched folder, record them, and show the operator's page.

    MODEL is a .tflite file, a run folder, a SavedModel folder or a TF Serving URL. When it or the rules file is
    replaced, the new one is taken up without a restart.
    """
    from tfdefect import line

    line.serve(model, **{name: value for name, value in options.items() if value is not None})
