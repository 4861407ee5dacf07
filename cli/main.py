"""The `tfdefect` command. Each subcommand is one module, which imports the library only when it runs."""

import importlib
import io
import logging
import sys
from typing import Any

import click

from tfdefect import __version__
from tfdefect.core.errors import TfdefectError
from tfdefect.core.progress import heartbeat
from tfdefect.core.runtime import fill_standard_descriptors
from tfdefect.core.terminal import printable_lines

COMMANDS = ["demo", "models", "check", "train", "evaluate", "calibrate", "export", "predict", "benchmark"]
COMMANDS += ["compare", "serve", "records"]


class Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        fill_standard_descriptors()
        if isinstance(sys.stdout, io.TextIOWrapper):  # as stderr does, for names that its encoding lacks
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f".{cmd_name}", __package__), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (TfdefectError, OSError) as error:
            raise click.ClickException(printable_lines(str(error))) from error
        except MemoryError as error:
            raise click.ClickException(
                "There is not enough memory. Close other programs, or use fewer threads."
            ) from error


class StderrHandler(logging.Handler):
    """Looks stderr up at each message, since a progress bar swaps it to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable_lines(record.getMessage()), file=sys.stderr, flush=True)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
@click.pass_context
def main(ctx: click.Context) -> None:
    """From labelled photos to a pass/fail surface-defect inspector. Start with `tfdefect demo`."""
    logger = logging.getLogger("tfdefect")
    logger.handlers, logger.propagate = [StderrHandler()], False
    logger.setLevel(logging.INFO)
    if ctx.invoked_subcommand not in ("serve", "records"):  # waiting is their ordinary state
        ctx.with_resource(heartbeat())
