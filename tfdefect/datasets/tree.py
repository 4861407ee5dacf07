"""A data set's files, sorted into photos, masks and label files, and what their folders say about them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tfdefect.core import images
from tfdefect.core.decoding import KINDS
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import names
from tfdefect.datasets.layout.mask_files import find_masks
from tfdefect.datasets.layout.stock import take_stock
from tfdefect.datasets.options import DataOptions
from tfdefect.datasets.sample import Split


@dataclass(frozen=True, slots=True)
class Place:
    """What the folders above a file say."""

    split: Split | None
    folders: tuple[str, ...]
    """Those that are not merely a split, "images" or "labels", from the top down."""
    context: tuple[str, ...]
    """The same, as compared between a label and its image."""


class Tree:
    def __init__(self, path: Path, options: DataOptions, needs_labels: bool = False) -> None:
        """`needs_labels` is for data that a model is scored on: a folder without labels is then not good parts."""
        if not path.exists():
            raise TfdefectError(f"{path} does not exist. Give a folder of labelled images, or a label file in one.")
        if path.suffix.lower() in {*images.SUFFIXES, ".zip", ".tar", ".gz", ".rar", ".7z"} and path.is_file():
            raise TfdefectError(f"{path} is a single image or an archive. Give a folder of labelled images.")
        self.options, self.needs_labels, self.root = options, needs_labels, root_of(path)
        self.images_at = self._chosen(options.images, "--images")
        self.labels_at = self._chosen(options.labels, "--labels")
        if path.is_file() and not options.labels:
            self.labels_at = self._within(path)
        tops = [self.root, *(top for top in (self.images_at, self.labels_at) if top and not self.holds(top))]
        pictures, self.files, self.folders, self.notes = take_stock(tops, [self.images_at, self.labels_at], options)
        masks = find_masks(pictures, self.root, self.images_at, self.labels_at)
        self.masks = _under(self.labels_at, (picture for picture in pictures if picture in masks))
        self.photos = _under(self.images_at, (picture for picture in pictures if picture not in masks))
        if not self.photos:
            raise TfdefectError(f"{self.images_at or self.root} has no {KINDS} images.")
        self._places: dict[str, Place] = {}
        self._split_names = _split_names({name for folder in self.folders for name in folder.parts})

    def label_files(self, *suffixes: str) -> list[Path]:
        return _under(self.labels_at, (file for suffix in suffixes for file in self.files.get(suffix, [])))

    def relative(self, path: Path) -> Path:
        return Path(os.path.relpath(path, self.root))

    def place(self, file: Path) -> Place:
        folder = os.path.dirname(file)
        if folder not in self._places:
            parts = [part for part in self.relative(file).parts[:-1] if part != ".."]
            splits = [names.named_split(part) for part in parts if part in self._split_names]
            parts = ["_".join(names.own_words(part)) if part in self._split_names else part for part in parts]
            own = tuple(part for part in parts if names.own_words(part))
            context = tuple("".join(names.own_words(part)) for part in own)
            self._places[folder] = Place(splits[-1] if splits else None, own, context)
        return self._places[folder]

    def part_of(self, photo: Path, pattern: str) -> str:
        """What a --group-by pattern finds in a photo's path, if anything."""
        if not pattern:
            return ""
        return names.find_pattern(pattern, "--group-by", photo.stem, photo.name, self.relative(photo).as_posix()) or ""

    @cached_property
    def by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for photo in self.photos:
            index[names.fold(photo.stem)].append(photo)
        return dict(index)

    def holds(self, path: Path) -> bool:
        return ".." not in self.relative(path).parts

    def _within(self, path: Path) -> Path:
        """The path spelled as the walk spells it."""
        return self.root / self.relative(path) if self.holds(path) else Path(os.path.abspath(path))

    def _chosen(self, value: str, option: str) -> Path | None:
        if not value:
            return None
        for path in (self.root / value, Path(value)):
            if path.exists():
                return self._within(path)
        raise TfdefectError(f"{option} {value} does not exist, neither in {self.root} nor in the current folder.")


def root_of(path: Path) -> Path:
    """A label file's data set is its folder, or the one above if its folder is called `annotations` or the like."""
    if path.is_dir():
        return Path(os.path.normpath(path))
    name = Path(os.path.abspath(path)).parent.name
    holds_labels = any(map(names.is_mask_word, names.words(name))) and not names.own_words(name)
    return Path(os.path.normpath(path.parent / ".." if holds_labels else path.parent))


def _under(top: Path | None, files: Iterable[Path]) -> list[Path]:
    return [file for file in files if top is None or file.is_relative_to(top)]


def _split_names(folders: set[str]) -> set[str]:
    """`train2017` is a split. `steel_test` is one only beside a `steel_train`, as it could be a class."""
    rivals = defaultdict(set)
    for name in filter(names.named_split, folders):
        rivals[names.own_words(name)].add(name)
    return {
        name
        for own, group in rivals.items()
        for name in group
        if not own or len(set(map(names.named_split, group))) > 1
    }
