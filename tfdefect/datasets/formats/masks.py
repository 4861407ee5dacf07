"""Images with masks: beside them or in a folder of their own, one or several for each."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tfdefect.core.defects import union
from tfdefect.datasets import names
from tfdefect.datasets.labels.legend import Legend, without_backdrop, without_specks
from tfdefect.datasets.labels.mask_values import WHITE, MaskFile, read_mask
from tfdefect.datasets.labels.shapes import Labels, regions
from tfdefect.datasets.layout.class_lists import read_class_list
from tfdefect.datasets.layout.folder_classes import FolderClasses
from tfdefect.datasets.layout.mask_files import shares_name, without_affix
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import Entry, Log, in_threads, read_text
from tfdefect.datasets.tree import Tree


def find(tree: Tree) -> list[Path]:
    return tree.masks


def read(tree: Tree, files: list[Path], log: Log) -> Iterator[Entry]:
    def load(file: Path) -> MaskFile | None:
        with log.guard(file, "unreadable"):
            return read_mask(file, on_white=tree.options.mask_background == "white")
        return None

    matcher = Matcher(tree, log)
    photo_folders, mask_folders = FolderClasses(tree, tree.photos), FolderClasses(tree, files)
    owners = _pair(matcher, files, photo_folders)
    contents = dict(zip(owners, in_threads(load, list(owners), "Reading masks"), strict=True))
    masks, lines = {file: mask for file, mask in contents.items() if mask is not None}, read_class_list(tree, log)
    masks = without_specks(without_backdrop(masks, lines, tree.options, log), tree.options, log)
    classes = {
        file: suffix or photo_folders.class_of(photo) or mask_folders.class_of(file)
        for file, (photo, suffix) in owners.items()
    }
    legend = Legend(masks, lines, len(set(classes.values()) - {None}), tree.options, log)
    by_photo = defaultdict(list)
    for file, (photo, _) in owners.items():
        by_photo[photo].append(file)
    for photo, own in by_photo.items():
        if lost := [file for file in own if file not in masks]:
            log.blame[photo] = lost[0]
            continue
        yield Entry(photo, own[0], partial(_draw, [(masks[file], classes[file]) for file in own], legend), masks=True)
        among_defects = photo_folders.class_of(photo) and photo_folders.clean and not photo_folders.is_clean(photo)
        if among_defects and not any(masks[file].layers for file in own):
            log.warn("empty mask", own[0], "is empty, so its image counts as clean in spite of its folder.")
    yield from _listed_as_clean(matcher, {file.parent for file in files}, set(by_photo))


def _pair(matcher: Matcher, files: list[Path], folders: FolderClasses) -> dict[Path, tuple[Path, str | None]]:
    """Each mask's image, and the class that its name adds to the image's: `7_scratch.png` for `7.jpg`."""
    owners: dict[Path, tuple[Path, str | None]] = {}
    strays = []
    for file in files:
        with matcher.log.guard(file):
            stem, suffix = matcher.stem_of(file), None
            rest = without_affix(file.stem)
            for cut in reversed([match.start() for match in re.finditer(r"[_\-. ]", rest)]):
                if stem is None and rest[:cut] in matcher.tree.by_stem:
                    stem, suffix = rest[:cut], "_".join(names.own_words(rest[cut:])).strip("0123456789_") or None
            if photo := matcher.by_name(file, stem):
                owners[file] = photo, suffix
            else:
                strays.append(file)
    taken, numbered = {photo for photo, _ in owners.values()}, defaultdict(list)
    for photo in matcher.tree.photos if strays else []:
        if photo not in taken and not folders.is_clean(photo):
            numbered[names.numbers(photo.stem)].append(photo)
    for file in strays:
        with matcher.log.guard(file):
            alike = [photo for photo in numbered[names.numbers(file.stem)] if shares_name(file, photo)]
            if photo := matcher.among(file, alike):
                owners[file] = photo, None
            else:
                matcher.log.warn("label without image", file, "has no image.")
    return owners


def _listed_as_clean(matcher: Matcher, folders: set[Path], labelled: set[Path]) -> Iterator[Entry]:
    """A table among the masks may flag every image, in rows of: number, 0 or 1, file name."""
    for table in matcher.tree.label_files(".txt"):
        if table.parent in folders:
            with matcher.log.guard(table):
                for name in re.findall(r"(?m)^\d+\t0\t(\S+)", read_text(table)):
                    photo = matcher.by_name(table, matcher.stem_of(Path(name)))
                    if photo is not None and photo not in labelled:
                        yield Entry(photo, table, lambda _: None)


def _draw(masks: list[tuple[MaskFile, str | None]], legend: Legend, labels: Labels) -> None:
    layers, ignored = defaultdict(list), []
    for mask, named in masks:
        labels.expect_size(mask.width, mask.height, of_pixels=True)
        for value, layer in mask.layers.items():
            if value == WHITE and legend.white_is_ignored:
                ignored.append(layer)
            else:
                layers[legend.label(value, named)].append(layer)
    labels.ignore = union(ignored) if ignored else None
    if ignored and not layers:
        labels.warnings.append(("empty mask", "has only 255, which means ignore here, so its image counts as clean."))
    for label, parts in layers.items():
        for region in regions(union(parts)):
            labels.add(label, mask=region)
