"""The options of every command that reads a data set."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

data_argument = click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
"""One DATA folder or several, as a tuple of paths."""


def _names(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def _merges(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    merges: dict[str, str] = {}
    for value in values:
        sources, _, target = value.partition("=")
        if not sources.strip() or not target.strip():
            raise click.BadParameter(f"{value!r} should look like OLD=NEW or OLD1,OLD2=NEW.")
        merges |= {source.strip(): target.strip() for source in sources.split(",")}
    return merges


def _choice(text: str, *choices: str) -> dict[str, Any]:
    return {"type": click.Choice(choices), "callback": lambda _context, _option, value: value or "", "help": text}


FLAGS: dict[str, dict[str, Any]] = {
    "images": {"metavar": "DIR", "default": "", "help": "The folder of images, if DATA has several."},
    "labels": {"metavar": "PATH", "default": "", "help": "The file or folder of labels, if DATA has several."},
    "format": {
        "metavar": "NAME",
        "default": "",
        "help": "The label format: coco, cvat, label-studio, labelme, voc, yolo, masks, mvtec, csv or folders.",
    },
    "clean_class": {
        "metavar": "NAME",
        "multiple": True,
        "callback": _names,
        "help": "A class that means no defect, besides good, OK and the like.",
    },
    "defect_class": {
        "metavar": "NAME",
        "multiple": True,
        "callback": _names,
        "help": "A class that is a defect, although its name usually means clean.",
    },
    "drop": {"metavar": "NAME", "multiple": True, "callback": _names, "help": "A class to leave out."},
    "merge": {"metavar": "OLD=NEW", "multiple": True, "callback": _merges, "help": "Rename or merge classes."},
    "class_from_name": {
        "metavar": "PATTERN",
        "default": "",
        "help": "Take the class from the file name, such as '^([A-Za-z]+)_'.",
    },
    "group_by": {
        "metavar": "PATTERN",
        "default": "",
        "help": r"Keep photos in one split where this matches the same text in their paths, such as 'part\d+'.",
    },
    "line_width": {
        "metavar": "PX",
        "type": click.IntRange(1, 1000),
        "default": 5,
        "show_default": True,
        "help": "The width of a labelled line.",
    },
    "mask_background": _choice("The colour of a mask where there is no defect.", "black", "white"),
    "mask_255": _choice("What 255 means in masks that also hold class numbers.", "defect", "ignore"),
    "label_frame": _choice("How the labelling tool showed photos that have an EXIF rotation.", "upright", "stored"),
    "unlabelled_clean": {"is_flag": True, "help": "Take images that have no label as clean."},
    "keep_splits": {"is_flag": True, "help": "Keep the files' own splits even if train has no defects."},
    "skip_bad": {"is_flag": True, "help": "Leave out unreadable and wrongly labelled files, and go on."},
}


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags, and pass them to the command as one keyword, `options`."""

    @functools.wraps(command)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        from tfdefect.datasets.options import DataOptions

        options = DataOptions(**{name: keywords.pop(name) for name in FLAGS})
        return command(*args, options=options, **keywords)

    for name, settings in reversed(FLAGS.items()):
        wrapper = click.option("--" + name.replace("_", "-"), **settings)(wrapper)  # type: ignore[assignment]
    return wrapper
