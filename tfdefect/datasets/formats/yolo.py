"""YOLO: a text file for each image, with a box or a polygon on each line, in fractions of the image's size."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tfdefect.datasets.labels.shapes import LabelError, Labels
from tfdefect.datasets.layout import names
from tfdefect.datasets.layout.class_lists import read_class_list
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import Entry, Log, mentions, read_text
from tfdefect.datasets.sample import Split
from tfdefect.datasets.tree import Tree


def find(tree: Tree) -> list[Path]:
    """The text files in the folders where some are named after an image."""
    chosen_config = tree.labels_at is not None and tree.labels_at.suffix.lower() in (".yaml", ".yml")
    texts = tree.files.get(".txt", []) if chosen_config else tree.label_files(".txt")
    folders = {text.parent for text in texts if names.fold(text.stem) in tree.by_stem}
    return [
        text
        for text in texts
        if text.parent in folders and (names.fold(text.stem) in tree.by_stem or not _is_about_the_set(text))
    ]


def _is_about_the_set(file: Path) -> bool:
    about = {"classes", "names", "labels", "readme", "license", "notes", *names.SPLITS}
    return not about.isdisjoint(names.words(file.stem))


def read(tree: Tree, files: list[Path], log: Log) -> Iterator[Entry]:
    config, classes = {}, {}
    configs = tree.label_files(".yaml", ".yml") or tree.files.get(".yaml", []) + tree.files.get(".yml", [])
    for file in [file for file in configs if mentions(file, "names")][:1]:
        with log.guard(file):
            config = _parse_config(file)
            listed = config["names"]
            pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
            if isinstance(listed, str) or not all(isinstance(name, str) for _, name in pairs):
                raise LabelError("should have a list of class names under `names`.")
            classes = {int(key): listed[key] for key in (listed if isinstance(listed, dict) else range(len(listed)))}
    classes = classes or dict(enumerate(read_class_list(tree, log)))
    if not classes:
        log.notes.append(
            "No data.yaml or classes.txt names the classes, so they are called class_0, class_1 and so on."
        )
    splits = _split_folders(tree, config)
    for entry in Matcher(tree, log).entries(files, partial(_draw, classes)):
        yield replace(entry, split=splits.get(os.path.dirname(entry.image)))


def _parse_config(file: Path) -> dict[str, Any]:
    import yaml

    try:
        return yaml.load(read_text(file), yaml.BaseLoader)  # all text, so that a class called `no` stays one
    except yaml.YAMLError as error:
        raise LabelError(f"is not valid YAML: {' '.join(str(error).split())}.") from error


def _split_folders(tree: Tree, config: dict[str, Any]) -> dict[str, Split]:
    """The folders that the YAML file assigns to one split each. Its `path` and `../` seldom survive a copy."""
    folders: dict[str, set[Split]] = {}
    for key, value in config.items():
        for path in value if isinstance(value, list) else [value]:
            if key in names.SPLITS and isinstance(path, str):
                folder = tree.root / path.replace("\\", "/").lstrip("./")
                folders.setdefault(str(folder), set()).add(names.SPLITS[key])
    return {folder: splits.pop() for folder, splits in folders.items() if len(splits) == 1}


def _draw(classes: dict[int, str], file: Path, labels: Labels) -> None:
    for number, line in enumerate(read_text(file).splitlines(), 1):
        fields = line.partition("#")[0].split()
        if not fields:
            continue
        try:
            index, *values = map(float, fields)
        except ValueError as error:
            raise LabelError(f"has something other than numbers on line {number}: {line[:60]!r}.") from error
        if len(values) < 4 or len(values) % 2:
            raise LabelError(f"has {len(fields)} numbers on line {number}; a box has 5, a polygon 7, 9 or more.")
        if not index.is_integer() or index < 0 or (classes and index not in classes):
            raise LabelError(f"has class {fields[0]} on line {number}, which the list of class names lacks.")
        if max(values) > 1.5:
            raise LabelError(f"has {max(values):g} on line {number}; YOLO coordinates are fractions from 0 to 1.")
        label = classes.get(int(index), f"class_{index:.0f}")
        points = np.reshape(values, (-1, 2)) * (labels.width, labels.height)
        if len(points) == 2:
            labels.add_box(label, [*(points[0] - points[1] / 2), *(points[0] + points[1] / 2)])
        else:
            labels.add(label, mask=labels.polygon(points))
