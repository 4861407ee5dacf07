"""COCO: JSON files of boxes, polygons and run-length masks. `iscrowd` is ignored, as CVAT sets it on every mask."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tfdefect.core.defects import Mask, union
from tfdefect.datasets.labels.shapes import LabelError, Labels
from tfdefect.datasets.layout import names
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import Entry, Log, mentions, read_text
from tfdefect.datasets.tree import Tree


def find(tree: Tree) -> list[Path]:
    files = [file for file in tree.label_files(".json") if names.fold(file.stem) not in tree.by_stem]
    return [file for file in files if mentions(file, '"file_name"') or mentions(file, '"category_id"', '"images"')]


def read(tree: Tree, files: list[Path], log: Log) -> Iterator[Entry]:
    matcher = Matcher(tree, log)
    # Beside train.json and val.json there is often a file that holds both.
    owners: dict[Path, Path] = {}
    for file in sorted(files, key=lambda file: names.named_split(file.stem) is None):
        with log.guard(file):
            for entry in _read_file(file, matcher):
                owner = owners.get(entry.image)
                if owner is None:
                    owners[entry.image] = file
                    yield entry
                elif owner == file or bool(names.named_split(owner.stem)) == bool(entry.split):
                    text = f"is listed twice, in {owner} and in {file}. Choose one file with --labels."
                    log.block("ambiguous", entry.image, text)


def _read_file(file: Path, matcher: Matcher) -> Iterator[Entry]:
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
    for image in record["images"]:
        with log.guard(file):
            photo = matcher.by_written_path(file, image["file_name"], split or matcher.tree.place(file).split)
            if photo is None:
                log.warn("label without image", file, f"lists {image['file_name']}, which is not there.")
            else:
                yield Entry(photo, file, partial(_draw, image, annotations[str(image["id"])], classes), split)


def _draw(image: dict[str, Any], annotations: list[dict[str, Any]], classes: dict[str, str], labels: Labels) -> None:
    labels.expect_size(image.get("width"), image.get("height"))
    for annotation in annotations:
        label, shape = classes.get(str(annotation["category_id"])), annotation.get("segmentation")
        if label is None:
            raise LabelError(f"uses category id {annotation['category_id']}, which it does not list.")
        if shape and isinstance(shape, dict):
            labels.add(label, mask=_run_lengths(shape, labels))
        elif shape and any(shape):
            polygons = shape if isinstance(shape[0], list) else [shape]
            labels.add(label, mask=union([labels.polygon(points) for points in polygons if points]))
        else:
            x, y, width, height = map(float, annotation["bbox"])
            labels.add_box(label, (x, y, x + width, y + height))


def _run_lengths(shape: dict[str, Any], labels: Labels) -> Mask:
    from faster_coco_eval.core import mask as coco

    labels.expect_size(*shape["size"][::-1])
    try:
        packed = shape if isinstance(shape["counts"], str) else coco.frPyObjects(shape, labels.height, labels.width)
        return Mask.of(coco.decode(packed | {"size": [labels.height, labels.width]}))
    except (ValueError, RuntimeError) as error:
        raise LabelError("has a run-length mask whose counts do not add up to the image's size.") from error
