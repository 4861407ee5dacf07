"""The DATA folders of a command, each with the options that fit it."""

import os
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tfdefect.core import images
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import memory, names
from tfdefect.datasets.formats import FORMATS
from tfdefect.datasets.options import DataOptions
from tfdefect.datasets.tree import Tree, root_of

Data = Path | str | Sequence[Path | str]
"""One data set or several: each a folder, or a label file in one."""


def data_paths(data: Data) -> list[Path]:
    """Each path once, in the order given."""
    paths: dict[Path, Path] = {}
    for path in map(Path, [data] if isinstance(data, str | os.PathLike) else data):
        paths.setdefault(path.resolve(), path)
    if not paths:
        raise TfdefectError("No data was given. Give a folder of labelled images.")
    for inner, outer in permutations(paths, 2):
        if inner.is_relative_to(outer):
            raise TfdefectError(f"{paths[inner]} lies within {paths[outer]}, and would be read twice. Give only one.")
    return list(paths.values())


def open_trees(data: Data, options: DataOptions, reading: dict[str, Any] | None) -> list[Tree]:
    """`reading` is what a model remembers. An option that fits only some of the folders is applied to those."""
    if options.format and options.format.lower() not in FORMATS:
        raise TfdefectError(f"--format {options.format} is unknown. Choose from {', '.join(FORMATS)}.")
    paths = data_paths(data)
    chosen = [options] * len(paths)
    for name in "images", "labels":
        fits = [(root_of(path) / getattr(options, name)).exists() for path in paths]
        chosen = [
            each if fit >= any(fits) else replace(each, **{name: ""}) for each, fit in zip(chosen, fits, strict=True)
        ]
    trees = [_open(path, each, reading) for path, each in zip(paths, chosen, strict=True)]
    for name, fit in {"format": _has_format, "class_from_name": _has_named_classes, "group_by": _has_parts}.items():
        misfits = [tree for tree in trees if not fit(tree)] if len(trees) > 1 and getattr(options, name) else []
        for tree in misfits if len(misfits) < len(trees) else []:
            tree.options = replace(tree.options, **{name: ""})
    return trees


def _open(path: Path, options: DataOptions, reading: dict[str, Any] | None) -> Tree:
    if reading is None:
        return Tree(path, options)
    root = root_of(path)
    files = list(images.walk(root)) if path.exists() and reading.get("folders") else []
    if recalled := memory.recall(reading, options, root, files, whole=path.is_dir()):
        return Tree(path, recalled)
    tree = Tree(path, memory.for_other_data(reading, options), needs_labels=True)
    alike = memory.with_patterns(reading, tree.options)
    if all(tree.part_of(photo, alike.group_by) for photo in tree.photos):
        tree.options = replace(tree.options, group_by=alike.group_by)
    if alike.class_from_name and not options.unlabelled_clean and not any(each.find(tree) for each in FORMATS.values()):
        tree.options = replace(tree.options, class_from_name=alike.class_from_name)
    return tree


def _has_format(tree: Tree) -> bool:
    return bool(FORMATS[tree.options.format.lower()].find(tree))


def _has_named_classes(tree: Tree) -> bool:
    pattern = tree.options.class_from_name
    return any(names.find_pattern(pattern, "--class-from-name", photo.stem, photo.name) for photo in tree.photos)


def _has_parts(tree: Tree) -> bool:
    return any(tree.part_of(photo, tree.options.group_by) for photo in tree.photos)
