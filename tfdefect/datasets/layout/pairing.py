"""Finding the image that a label belongs to, by the label file's name or by a path written in it."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from tfdefect.core.images import SUFFIXES
from tfdefect.datasets import names
from tfdefect.datasets.labels.shapes import LabelError, Labels
from tfdefect.datasets.layout.mask_files import without_affix
from tfdefect.datasets.reading import Entry, Log, read_text
from tfdefect.datasets.sample import Split
from tfdefect.datasets.tree import Tree

_PHOTO_AFFIX = re.compile(r"^(image|img)[_\-. ]|[_\-. ](image|img)$")


class Matcher:
    """Names match whatever their case. Among images of one name, the folders decide."""

    def __init__(self, tree: Tree, log: Log) -> None:
        self.tree, self.log = tree, log
        self.beside = defaultdict(list)
        for stem, photos in tree.by_stem.items():
            for photo in photos:
                self.beside[stem, tree.place(photo).context].append(photo)
        self.photo_folders = {folder for _, context in self.beside for folder in context}

    @cached_property
    def by_path(self) -> dict[str, Path]:
        return {os.path.abspath(photo): photo for photo in self.tree.photos}

    @cached_property
    def bare_stems(self) -> dict[str, str]:
        return {_PHOTO_AFFIX.sub("", stem): stem for stem in self.tree.by_stem}

    def stem_of(self, file: Path) -> str | None:
        """The images' stem that a label file is named after."""
        stem = names.fold(file.stem)
        if stem in self.tree.by_stem:
            return stem
        forms = without_affix(stem), _without_suffix(stem)
        return next((form for form in forms if form in self.tree.by_stem), None) or self.bare_stems.get(forms[0])

    def by_name(self, file: Path, stem: str | None) -> Path | None:
        if stem is None:
            return None
        return self.among(file, self.beside.get((stem, self.tree.place(file).context)) or self.tree.by_stem[stem])

    def among(self, file: Path, photos: list[Path]) -> Path | None:
        """The one of some images whose folders fit those of a label file."""
        place = self.tree.place(file)
        needed = self.photo_folders.intersection(place.context)
        found = [photo for photo in photos if needed.issubset(self.tree.place(photo).context)]
        found = [photo for photo in found if not place.split or self.tree.place(photo).split in (place.split, None)]
        return self._one(found, lambda photo: photo.parent == file.parent, lambda photo: photo.name == file.stem)

    def by_written_path(self, file: Path, written: str, split: Split | None = None) -> Path | None:
        """Follow a path as written. One from another machine, or a bare name, is matched by how it ends."""
        written = written.strip().replace("\\", "/")
        root = os.path.abspath(self.tree.root)
        targets = [os.path.abspath(os.path.join(base, written)) for base in (os.path.dirname(file), root)]
        if photo := self.by_path.get(targets[0]) or self.by_path.get(targets[1]):
            return photo
        path = PurePosixPath(names.fold(written))
        found = self.tree.by_stem.get(_without_suffix(path.name), [])
        leaves = not Path(targets[0]).is_relative_to(root) or re.match(r"\w+:/", written)
        if leaves and (not found or os.path.exists(targets[0])):
            raise LabelError(
                f"names {written}, which is outside the data set's folder, {self.tree.root}. Move the images into it.",
                "path outside the data set",
            )
        needed = self.photo_folders.intersection("".join(names.own_words(part)) for part in path.parts[:-1])
        split = next(filter(None, map(names.SPLITS.get, reversed(path.parts[:-1]))), None) or split
        return self._one(
            [photo for photo in found if needed.issubset(self.tree.place(photo).context)],
            lambda photo: self.tree.place(photo).split == split,
            lambda photo: self.tree.place(photo).context == self.tree.place(file).context,
            lambda photo: names.fold(photo.name) == path.name,
        )

    def listed(self, file: Path, written: str, split: Split | None) -> Path | None:
        photo = self.by_written_path(file, written, split or self.tree.place(file).split)
        if photo is None:
            self.log.warn("label without image", file, f"lists {written}, which is not there.")
        return photo

    def in_list(self, file: Path) -> list[Path]:
        """The images that a text file names, one a line."""
        lines = filter(str.strip, read_text(file).splitlines())
        found = (self.by_written_path(file, line) or self.by_written_path(file, line.split()[0]) for line in lines)
        return list(filter(None, found))

    def listed_once(self, files: list[Path], read: Callable[[Path, "Matcher"], Iterator[Entry]]) -> Iterator[Entry]:
        """The entries of files that each list many images. Beside train.json and val.json, one often holds both."""
        owners: dict[Path, Path] = {}
        for file in sorted(files, key=lambda file: names.named_split(file.stem) is None):
            with self.log.guard(file):
                for entry in read(file, self):
                    owner = owners.get(entry.image)
                    if owner is None:
                        owners[entry.image] = file
                        yield entry
                    elif bool(names.named_split(owner.stem)) == bool(names.named_split(file.stem)):
                        text = f"is listed twice, in {owner} and in {file}. Choose one file with --labels."
                        self.log.block("ambiguous", entry.image, text)

    def _one(self, found: list[Path], *preferences: Callable[[Path], bool]) -> Path | None:
        for preference in preferences:
            if len(found) > 1:
                found = list(filter(preference, found)) or found
        if len(found) > 1:
            raise LabelError(f"fits both {found[0]} and {found[1]}. Choose one folder with --images.", "ambiguous")
        return found[0] if found else None

    def entries(
        self,
        files: list[Path],
        draw: Callable[[Path, Labels], None],
        written_path: Callable[[Path], str | None] = lambda _: None,
    ) -> Iterator[Entry]:
        """The entries of a format that has one label file for each image."""
        owners: dict[Path, Path] = {}
        strays = []
        for file in files:
            with self.log.guard(file):
                photo = self.by_name(file, self.stem_of(file))
                if photo is None:
                    strays.append(file)
                elif owners.setdefault(photo, file) != file:
                    text = f"has two label files, {owners[photo]} and {file}. Choose one folder with --labels."
                    self.log.block("ambiguous", photo, text)
        for file in strays:
            with self.log.guard(file):
                photo = self.by_written_path(file, written_path(file) or file.stem)
                if photo is None or owners.setdefault(photo, file) != file:
                    self.log.warn("label without image", file, "has no image.")
                else:
                    self.log.warn("label out of place", file, f"is taken as the label of {photo}.")
        return (Entry(photo, file, partial(draw, file)) for photo, file in owners.items())


def _without_suffix(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem if suffix in SUFFIXES else name
