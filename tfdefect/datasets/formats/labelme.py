"""LabelMe: a JSON file of shapes for each image."""

import base64
import io
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from tfdefect.core.defects import Mask, union
from tfdefect.datasets import names
from tfdefect.datasets.labels.shapes import LabelError, Labels, filled
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import Entry, Log, mentions, read_text
from tfdefect.datasets.tree import Tree

IGNORE = "__ignore__"


def find(tree: Tree) -> list[Path]:
    files = tree.label_files(".json")
    if not any(mentions(file, '"shapes"') for file in files):
        return []
    return [file for file in files if names.fold(file.stem) in tree.by_stem or mentions(file, '"shapes"')]


def read(tree: Tree, files: list[Path], log: Log) -> Iterator[Entry]:
    @cache
    def has_shapes() -> bool:
        return any(mentions(file, '"points"') for file in files)

    def needs_a_tick(flags: dict[str, bool]) -> bool:
        """Whether flags, and not shapes, are how this set says that an image is clean."""
        return not tree.options.unlabelled_clean and (bool(names.clean_names(flags, tree.options)) or not has_shapes())

    draw = partial(_draw, needs_a_tick)
    return Matcher(tree, log).entries(files, draw, lambda file: json.loads(read_text(file)).get("imagePath"))


def _draw(needs_a_tick: Callable[[dict[str, bool]], bool], file: Path, labels: Labels) -> None:
    record = json.loads(read_text(file))
    flags = record.get("flags") or {}
    if flags.get(IGNORE):
        labels.left_out = f"is flagged {IGNORE} in {file.name}, and is left out."
        return
    labels.expect_size(record.get("imageWidth"), record.get("imageHeight"))
    instances = defaultdict(list)
    for number, shape in enumerate(record["shapes"]):
        group = shape.get("group_id")
        instances[shape["label"], -1 - number if group is None else group].append(shape)
    ignored = []
    for (label, _), shapes in instances.items():
        if label == IGNORE:
            ignored += [_mask(shape, labels) for shape in shapes]
        elif len(shapes) == 1 and shapes[0].get("shape_type") == "rectangle":
            labels.add_box(label, _corners(shapes[0]))
        else:
            labels.add(label, mask=union([_mask(shape, labels) for shape in shapes]))
    labels.ignore = union(ignored) if ignored else None
    labels.tags = list(filter(flags.get, flags))
    if flags and not instances and not labels.tags and needs_a_tick(flags):
        raise LabelError("has no flag ticked, so its image is not labelled yet.", "image without label")


def _corners(shape: dict[str, Any]) -> list[float]:
    points = np.asarray(shape["points"], float).reshape(-1, 2)  # some tools save all four corners
    return [*points.min(0), *points.max(0)]


def _mask(shape: dict[str, Any], labels: Labels) -> Mask:
    points = shape["points"]
    match shape.get("shape_type") or "polygon":
        case "polygon" | "rotation" | "oriented_rectangle" | "quadrilateral":
            return labels.polygon(points) if len(points) > 2 else labels.line(points)
        case "line" | "linestrip" | "point":
            return labels.line(points)
        case "points":
            return union([labels.line([point]) for point in points])
        case "circle":
            return labels.circle(points[0], points[1])
        case "rectangle":
            return filled(labels.box(_corners(shape)))
        case "mask":
            from PIL.PngImagePlugin import PngImageFile

            patch = PngImageFile(io.BytesIO(base64.b64decode(shape["mask"])))
            if patch.width > labels.width + 2 or patch.height > labels.height + 2:
                raise LabelError("has a mask that is larger than the image.", "size mismatch")
            return labels.patch(np.asarray(patch.convert("L")) > 0, *map(int, _corners(shape)[:2]))
        case other:
            raise LabelError(f"has a shape of the unknown type {other!r}.")
