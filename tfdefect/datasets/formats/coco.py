"""COCO: JSON files of boxes, polygons and run-length masks. `iscrowd` is ignored, as CVAT sets it on every mask."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tfdefect.core.defects import Mask, union
from tfdefect.datasets import names
from tfdefect.datasets.labels.shapes import LabelError, Labels
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import Entry, Log, mentions, read_text
from tfdefect.datasets.tree import Tree


def find(tree: Tree) -> list[Path]:
    files = [file for file in tree.label_files(".json") if names.fold(file.stem) not in tree.by_stem]
    return [file for file in files if mentions(file, '"file_name"') or mentions(file, '"category_id"', '"images"')]


def read(tree: Tree, files: list[Path], log: Log) -> Iterator[Entry]:
    return Matcher(tree, log).listed_once(files, partial(_read_file, len(files) > 1))


def _read_file(is_one_of_several: bool, file: Path, matcher: Matcher) -> Iterator[Entry]:
    record, log = json.loads(read_text(file)), matcher.log
    classes = {str(category["id"]): category["name"] for category in record["categories"]}
    annotations = defaultdict(list)
    for annotation in record["annotations"]:
        annotations[str(annotation["image_id"])].append(annotation)
    identifiers = {str(image["id"]) for image in record["images"]}
    if len(identifiers) < len(record["images"]):
        raise LabelError("gives several images the same id, so their labels cannot be told apart.")
    for identifier in sorted(annotations.keys() - identifiers):
        log.block("bad label", file, f"has annotations for image id {identifier}, which it does not list.")
    split = names.named_split(file.stem)
    upright = "Label Studio" in str(record.get("info"))  # it states the stored size, and draws on the turned image
    for image in record["images"]:
        with log.guard(file):
            photo = matcher.listed(file, image["file_name"], split)
            # A competition lists its test images, and withholds their labels.
            if photo and (annotations or (split or matcher.tree.place(photo).split) != "test"):
                own = annotations.get(str(image["id"]), [])
                yield Entry(photo, file, partial(_draw, image, own, classes, upright), split)
            elif photo and is_one_of_several and matcher.tree.options.unlabelled_clean:
                log.leave_out(photo, "is left out: no test image has a label, so they are not taken as clean.")


def _draw(
    image: dict[str, Any], annotations: list[dict[str, Any]], classes: dict[str, str], upright: bool, labels: Labels
) -> None:
    labels.upright |= upright
    labels.expect_size(image.get("width"), image.get("height"))
    for annotation in annotations:
        label, shape = classes.get(str(annotation["category_id"])), annotation.get("segmentation")
        if label is None:
            raise LabelError(f"uses category id {annotation['category_id']}, which it does not list.")
        if shape and isinstance(shape, dict):
            labels.add(label, mask=_run_lengths(shape, labels))
        elif shape and any(shape):
            polygons = shape if isinstance(shape[0], list) else [shape]
            labels.add(label, mask=union([labels.covered(points) for points in polygons if points]))
        else:
            x, y, width, height = map(float, annotation["bbox"])
            labels.add_box(label, (x, y, x + width, y + height), _rotation(annotation))


def _rotation(annotation: dict[str, Any]) -> Any:
    """CVAT writes the box as it was before it was turned."""
    attributes = annotation.get("attributes")
    return attributes.get("rotation") if isinstance(attributes, dict) else 0


def _run_lengths(shape: dict[str, Any], labels: Labels) -> Mask:
    from faster_coco_eval.core import mask as coco

    height, width = shape["size"]
    labels.expect_size(width, height, of_pixels=True)
    try:
        packed = shape if isinstance(shape["counts"], str) else coco.frPyObjects(shape, labels.height, labels.width)
        return Mask.of(coco.decode(packed | {"size": [labels.height, labels.width]}))
    except (ValueError, RuntimeError) as error:
        raise LabelError("has a run-length mask whose counts do not add up to the image's size.") from error
