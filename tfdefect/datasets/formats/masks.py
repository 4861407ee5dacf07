"""Images with masks: beside them or in a folder of their own, one or several for each."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tfdefect.core.defects import union
from tfdefect.datasets.labels.mask_values import WHITE, MaskFile, read_mask
from tfdefect.datasets.labels.shapes import Labels, regions
from tfdefect.datasets.layout import names
from tfdefect.datasets.layout.class_lists import read_class_list
from tfdefect.datasets.layout.folder_classes import FolderClasses
from tfdefect.datasets.layout.mask_files import without_affix
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.options import DataOptions
from tfdefect.datasets.reading import Entry, Log, in_threads, read_text
from tfdefect.datasets.tree import Tree

DEFAULT_CLASS = "defect"
_BACKGROUND = DataOptions(clean_class=["bg", "none", "unlabeled", "void"])


def find(tree: Tree) -> list[Path]:
    return tree.masks


def read(tree: Tree, files: list[Path], log: Log) -> Iterator[Entry]:
    def load(file: Path) -> MaskFile | None:
        with log.guard(file, "unreadable"):
            return read_mask(file)
        return None

    matcher = Matcher(tree, log)
    owners = _pair(matcher, files)
    contents = dict(zip(owners, in_threads(load, list(owners), "Reading masks"), strict=True))
    masks = {file: mask for file, mask in contents.items() if mask is not None}
    photo_folders, mask_folders = FolderClasses(tree, tree.photos), FolderClasses(tree, files)
    classes = {
        file: suffix or photo_folders.class_of(photo) or mask_folders.class_of(file)
        for file, (photo, suffix) in owners.items()
    }
    legend = _Legend(list(masks.values()), read_class_list(tree, log), len(set(classes.values()) - {None}))
    by_photo = defaultdict(list)
    for file, (photo, _) in owners.items():
        by_photo[photo].append(file)
    for photo, own in by_photo.items():
        if lost := [file for file in own if file not in masks]:
            log.blame[photo] = lost[0]
            continue
        yield Entry(photo, own[0], partial(_draw, [(masks[file], classes[file]) for file in own], legend))
        if not any(masks[file].layers for file in own):
            if any(masks[file].faint for file in own):
                log.warn("empty mask", own[0], "has no mark brighter than 127, so its image counts as clean.")
            elif photo_folders.class_of(photo) and photo_folders.clean and not photo_folders.is_clean(photo):
                log.warn("empty mask", own[0], "is empty, so its image counts as clean in spite of its folder.")
    yield from _listed_as_clean(matcher, {file.parent for file in files}, set(by_photo))
    white = [mask.layers[WHITE].area / mask.width / mask.height for mask in masks.values() if WHITE in mask.layers]
    if not legend.white_is_ignored and 2 * sum(share > 0.8 for share in white) > len(masks):
        log.warn("inverted masks", files[0].parent, "has masks that are mostly white. White is read as the defect.")


def _pair(matcher: Matcher, files: list[Path]) -> dict[Path, tuple[Path, str | None]]:
    """Each mask's image, and the class that its name adds to the image's: `7_scratch.png` for `7.jpg`."""
    owners = {}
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


class _Legend:
    """What each value means, which only the whole set can tell: 255 is a defect in one set and ignored in another."""

    def __init__(self, masks: list[MaskFile], lines: list[str], named_classes: int) -> None:
        self.names = _value_names(lines)
        values = {value for mask in masks for value in mask.layers} - {WHITE}
        numbers = {value for value in values if isinstance(value, int)}
        self.white_is_ignored = any(mask.indexed and (WHITE in mask.layers or len(numbers) > 1) for mask in masks)
        in_one_file = max((len(mask.layers) - (mask.indexed and WHITE in mask.layers) for mask in masks), default=0)
        in_the_set = max(len(numbers), len(values - numbers))
        self.values_are_classes = in_one_file > 1 or (in_the_set > 1 and named_classes < 2)

    def label(self, value: int | str, named: str | None) -> str:
        if value in self.names:
            return self.names[value]
        if self.values_are_classes:
            return f"class_{str(value).lstrip('#')}"
        defect_names = set(self.names.values())
        return named or (defect_names.pop() if len(defect_names) == 1 else DEFAULT_CLASS)


def _value_names(lines: list[str]) -> dict[int | str, str]:
    """Names by position, where the background is 0 whether it is listed or not, and by CVAT's `name:r,g,b::`."""
    lines = [line for line in lines if line != "__ignore__"]
    if lines and not names.clean_names([lines[0].partition(":")[0]], _BACKGROUND):
        lines = ["background", *lines]
    found: dict[int | str, str] = {}
    for index, line in enumerate(lines[1:], 1):
        coloured = re.match(r"(.+?):(\d+),(\d+),(\d+)", line)
        found[index] = coloured[1] if coloured else line
        if coloured:
            found["#" + "".join(f"{int(level):02x}" for level in coloured.groups()[1:])] = coloured[1]
    return found


def _draw(masks: list[tuple[MaskFile, str | None]], legend: _Legend, labels: Labels) -> None:
    layers, ignored = defaultdict(list), []
    for mask, named in masks:
        labels.expect_size(mask.width, mask.height)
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
