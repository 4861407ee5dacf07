"""What a model remembers of how its data was read and split, and how much of that holds for other data.

It is plain JSON: the options that were set, the seed, and for each training folder a few landmarks, by which the folder
is known again after it has moved or grown. Landmarks are hashes, so a model tells no path or file name by them.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.options import DEFAULT_OPTIONS, DataOptions
from tfdefect.datasets.tree import Tree

LANDMARKS = 8
_EVERYWHERE = ("clean_class", "defect_class", "drop", "merge", "line_width", "keep_splits")
_PATTERNS = ("group_by", "class_from_name")
_LAYOUT = ("images", "labels", "format")


class _Folder(msgspec.Struct):
    landmarks: dict[str, str]
    """From the hash of a photo's path within the folder to the hash of its content."""
    layout: dict[str, str]
    """The options that chose among its files, and the patterns that fitted their names."""


def remember(options: DataOptions, seed: int, folders: list[tuple[Tree, list[Path]]]) -> dict[str, Any]:
    """`folders` are the trees that were read, each with the photos that it gave."""
    known = []
    for tree, photos in folders:
        places = {_place(tree.root, photo): photo for photo in photos}
        layout = {name: getattr(tree.options, name) for name in ("format", *_PATTERNS)}
        chosen = {"images": tree.images_at, "labels": tree.labels_at}
        layout |= {name: tree.relative(path).as_posix() for name, path in chosen.items() if path}
        landmarks = {place: _content(places[place]) for place in sorted(places)[:LANDMARKS]}
        known.append(_Folder(landmarks, {name: value for name, value in layout.items() if value}))
    shared = {name: value for name, value in _chosen(options).items() if name not in _LAYOUT}
    return msgspec.to_builtins(shared | {"seed": seed, "folders": known})


def recall(
    reading: dict[str, Any], options: DataOptions, root: Path, files: list[Path], whole: bool
) -> DataOptions | None:
    """The options for a folder that the model was trained on, or None for any other. The user's own come first.

    `whole` is false where the user named a label file, which then takes the place of the remembered layout.
    """
    if folders := _convert(reading.get("folders", []), list[_Folder]):
        places = {_place(root, file): file for file in files}
        for folder in folders:
            same = [at in places and _content(places[at]) == content for at, content in folder.landmarks.items()]
            if 2 * sum(same) >= len(same) > 0:
                layout = dict.fromkeys(_PATTERNS, "") | folder.layout
                if not whole or options.labels or options.format:
                    layout |= {"labels": "", "format": ""}
                return _filled(options, reading | layout)
    return None


def for_other_data(reading: dict[str, Any], options: DataOptions) -> DataOptions:
    """The classes are settled as in training. Nothing that excuses a missing or bad label carries over."""
    return _filled(options, {name: reading[name] for name in _EVERYWHERE if name in reading})


def with_patterns(reading: dict[str, Any], options: DataOptions) -> DataOptions:
    """With the patterns too, which hold for other data if its files are named alike."""
    return _filled(options, {name: reading[name] for name in _PATTERNS if name in reading})


def remembered_seed(reading: dict[str, Any]) -> int:
    return _convert(reading.get("seed", 0), int)


def _chosen(options: DataOptions) -> dict[str, Any]:
    values = msgspec.structs.asdict(options)
    return {name: value for name, value in values.items() if value != getattr(DEFAULT_OPTIONS, name)}


def _filled(options: DataOptions, remembered: dict[str, Any]) -> DataOptions:
    known = {name: value for name, value in remembered.items() if name in DataOptions.__struct_fields__}
    return _convert(known | _chosen(options), DataOptions)


def _convert(value: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise TfdefectError(f"The model's data options cannot be read ({error}).") from error


def _place(root: Path, file: Path) -> str:
    within = file.relative_to(root) if file.is_relative_to(root) else Path(file.name)
    return hashlib.sha256(within.as_posix().encode(errors="replace")).hexdigest()[:12]


def _content(file: Path) -> str:
    with suppress(OSError), file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:12]
    return ""
