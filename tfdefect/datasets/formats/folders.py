"""Class folders, or the class in each file's name."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import names
from tfdefect.datasets.labels.shapes import Labels
from tfdefect.datasets.layout.file_names import classes_in_names
from tfdefect.datasets.layout.folder_classes import FolderClasses
from tfdefect.datasets.layout.mask_files import unnamed_masks
from tfdefect.datasets.reading import Entry, Log
from tfdefect.datasets.tree import Tree


def find(tree: Tree) -> list[Path]:
    found = [photo for photo in tree.photos if tree.options.class_from_name or tree.place(photo).folders]
    return found or list(classes_in_names(tree.photos, tree.options)[0])


def read(tree: Tree, files: list[Path], log: Log) -> Iterator[Entry]:
    """Clean folders yield nothing: they mark images as clean in every format alike."""
    if not tree.options.format and (folder := unnamed_masks(files)):
        raise TfdefectError(
            f"The pictures in {folder} look like masks, and not like a class of photos. If they are masks, add "
            f"--labels {tree.relative(folder)}; if they are photos, --format folders."
        )
    folders = FolderClasses(tree, tree.photos)
    for photo in files:
        name = folders.defect_among_clean(photo)
        if name and names.class_key(name) not in map(names.class_key, tree.options.defect_class):
            raise names.either_way(name, f"{photo.parent} lies in a folder that means no defect")
        label = class_from_name(tree, photo) if tree.options.class_from_name else folders.class_of(photo, loosely=True)
        if label and not folders.is_clean(photo):
            yield Entry(photo, photo, partial(_draw, label))


def class_from_name(tree: Tree, photo: Path) -> str | None:
    pattern = tree.options.class_from_name
    return names.find_pattern(pattern, "--class-from-name", photo.stem, photo.name) if pattern else None


def _draw(label: str, labels: Labels) -> None:
    labels.add(label)
