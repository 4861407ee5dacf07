"""YOLO: a text file for each image, with a box or a polygon on each line, in fractions of the image's size."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from tfdefect.datasets import names
from tfdefect.datasets.formats.yolo_config import Config, read_config
from tfdefect.datasets.labels.shapes import LabelError, Labels
from tfdefect.datasets.layout.class_lists import read_class_list
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import Entry, Log, read_text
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
    matcher = Matcher(tree, log)
    config = read_config(matcher)
    files = [file for file in files if file not in config.places]
    config.classes = config.classes or dict(enumerate(read_class_list(tree, log)))
    if not config.classes:
        log.notes.append(
            "No data.yaml or classes.txt names the classes, so they are called class_0, class_1 and so on."
        )
    config.key_numbers = config.key_numbers or _unstated_key_numbers(files)
    if config.key_numbers:
        log.notes.append("Each label is a box with key points. The boxes are read, and the key points left out.")
    for entry in matcher.entries(files, partial(_draw, config)):
        yield replace(entry, split=config.split_of(entry.image))


def _unstated_key_numbers(files: list[Path]) -> int:
    """Without `kpt_shape`, key points show by lying in the box that begins each line, or by their visibility flags."""
    try:
        lines = [line.split()[1:] for file in files[:50] for line in read_text(file).splitlines() if line.strip()]
        values = np.array(lines, float)
    except (ValueError, OSError):  # lines of several lengths, or a fault that is reported later
        return 0
    if len(values) < 3 or values.shape[1] < 6:
        return 0
    centres, sizes, rest = values[:, None, :2], values[:, None, 2:4], values[:, 4:]
    if rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1, 2)).all() and rest[:, 2::3].any():
        return rest.shape[1]
    if rest.shape[1] % 2:
        return 0
    inside = np.abs(rest.reshape(len(rest), -1, 2) - centres) <= sizes / 2 + 0.01
    apart = (np.abs(sizes - centres) > sizes / 2).any(axis=2)  # as a corner, the size would lie far from the others
    fits = (np.abs(centres - 0.5) + sizes / 2 <= 0.51).all()
    return rest.shape[1] if fits and inside.all() and apart.mean() > 0.7 else 0


def _draw(config: Config, file: Path, labels: Labels) -> None:
    classes = config.classes
    for number, line in enumerate(read_text(file).splitlines(), 1):
        fields = line.partition("#")[0].split()
        if not fields:
            continue
        try:
            index, *values = map(float, fields)
        except ValueError as error:
            raise LabelError(f"has something other than numbers on line {number}: {line[:60]!r}.") from error
        if config.key_numbers:
            if len(values) not in (4, 4 + config.key_numbers):
                whole = 5 + config.key_numbers
                raise LabelError(f"has {len(fields)} numbers on line {number}; a box with its key points has {whole}.")
            values = values[:4]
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
            labels.add(label, mask=labels.covered(points))
