"""Listing a data set's files, and saying which folders and files are passed over."""

import json
import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from tfdefect.core import images
from tfdefect.datasets import names
from tfdefect.datasets.options import DataOptions

_DRAWINGS = re.compile(r"(?i)visuali[sz]ations?$|^overlays?$")
_INSTANCE_MASKS = re.compile(r"(?i)^segmentation[\W_]*object")


class Stock(NamedTuple):
    pictures: list[Path]
    """Photos and masks, with the LabelMe files that hold their photo."""
    files: dict[str, list[Path]]
    """All others, by suffix."""
    folders: list[Path]
    """Those that hold files, from the root."""
    notes: list[str]


def take_stock(tops: list[Path], chosen: list[Path | None], options: DataOptions) -> Stock:
    """`tops` start with the root. What the user has `chosen` is never passed over."""
    root, skipped, by_folder = tops[0], list[Path](), defaultdict(list)
    for file in dict.fromkeys(file for top in tops for file in (images.walk(top, skipped) if top.is_dir() else [top])):
        by_folder[os.path.dirname(file)].append(file)
    places = {folder: Path(os.path.relpath(folder or ".", root)) for folder in by_folder}
    with_pictures = [places[folder] for folder, files in by_folder.items() if any(map(images.is_image, files))]
    drawings, notes = _drawings(with_pictures, options)
    drawings = {each for each in drawings if not any(top and top.is_relative_to(root / each) for top in chosen)}
    kept = [folder for folder, place in places.items() if drawings.isdisjoint([place, *place.parents])]
    if passed := sorted({*map(str, drawings), *(os.path.relpath(folder, root) for folder in skipped)}):
        notes.append(f"Folders that are skipped, as hidden, runs or drawings of labels: {', '.join(passed)}.")
    pictures, others = list[Path](), defaultdict[str, list[Path]](list)
    for files in map(by_folder.__getitem__, kept):
        readable = {file.stem for file in files if file.suffix.lower() in images.SUFFIXES}
        for file in files:
            # A picture of a kind that cannot be read gets its error, unless it is the RAW twin of one that can.
            is_picture = file.suffix.lower() in images.SUFFIXES or (images.is_image(file) and file.stem not in readable)
            (pictures if is_picture else others[file.suffix.lower()]).append(file)
    stems = {names.fold(picture.stem) for picture in pictures}
    pictures += [file for file in others.get(".json", []) if _holds_its_photo(file, stems)]
    return Stock(pictures, others, [places[folder] for folder in kept], notes)


def _drawings(folders: list[Path], options: DataOptions) -> tuple[set[Path], list[str]]:
    """The folders of pictures with labels drawn on them. Among class folders, `overlay` is one more class."""
    every = {each for folder in folders for each in (folder, *folder.parents) if each.name}
    suspects = {each for each in every if _DRAWINGS.search(each.name) or _INSTANCE_MASKS.search(each.name)}
    beside_classes = {
        each.parent
        for each in every - suspects
        if names.own_words(each.name) and not any(map(names.is_mask_word, names.words(each.name)))
    }
    dropped = set(map(names.class_key, options.drop))
    classes = {
        each
        for each in suspects
        if each.parent in beside_classes
        and names.class_key(each.name) not in dropped
        and not any(map(names.is_mask_word, names.words(each.name)))
    }
    notes = [
        f"{name} lies among class folders, and is read as one. If it holds only drawings, add --drop {name}."
        for name in sorted({each.name for each in classes})
    ]
    return suspects - classes, notes


def _holds_its_photo(file: Path, stems: set[str]) -> bool:
    """Whether this is a LabelMe file with `imageData`, and its image is not there as a file."""
    if names.fold(file.stem) not in stems and file.is_file():
        with suppress(OSError, ValueError, AttributeError, TypeError, RecursionError):
            if b"imageData" in (content := file.read_bytes()).replace(b"\0", b""):
                record = json.loads(content)
                return (
                    bool(record.get("imageData"))
                    and names.fold(PureWindowsPath(record.get("imagePath") or "").stem) not in stems
                )
    return False
