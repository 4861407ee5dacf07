"""Images without a label: when they are good parts, and when a label has been lost."""

import os
import re
from pathlib import Path

from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import is_wanted
from tfdefect.datasets import names
from tfdefect.datasets.formats.folders import class_from_name
from tfdefect.datasets.layout.file_names import series
from tfdefect.datasets.layout.folder_classes import FolderClasses
from tfdefect.datasets.reading import Entry, Log
from tfdefect.datasets.sample import Sample
from tfdefect.datasets.tree import Tree

_LABEL_SUFFIX = re.compile(
    r"\.(\w*jsonl?|manifest|xml|txt|[ct]sv|ya?ml|xlsx?|ods|mat|np[yz]|h5|pkl|parquet|db|sqlite|tfrecord|roi|hdict"
    "|zip|tar|gz|7z|rar)"
)
_ABOUT = {"readme", "read", "license", "licence", "copyright", "citation"}


def clean_entries(tree: Tree, folders: FolderClasses, labelled: set[Path], log: Log) -> list[Entry]:
    """Entries for the images that something marks as clean. A missing label alone never does."""
    explained = {problem.file for problem in log.problems if problem.blocking}
    # A label file that failed or lost its image may be the one that an unlabelled image lacks.
    doubts = bool(explained - set(log.blame.values()) - set(tree.photos))
    is_selection = tree.labels_at is not None and tree.labels_at.suffix.lower() in (".csv", ".tsv", ".json")
    all_in_folders = bool(labelled) and all(photo.parent != tree.root for photo in labelled)
    # As in a competition, whose test images come without their labels.
    tested = not labelled or any(tree.place(photo).split == "test" for photo in labelled)
    clean, left_out = [], 0
    for photo in tree.photos:
        if photo in labelled or photo in explained or photo in log.blame or photo in log.left_out:
            continue
        named = class_from_name(tree, photo)
        marked = folders.is_clean(photo) or (named and names.clean_names([named], tree.options))
        if is_selection and not tree.options.unlabelled_clean:
            left_out += 1
        elif marked or (tree.options.unlabelled_clean and not doubts and (tested or tree.place(photo).split != "test")):
            clean.append(Entry(photo, photo, lambda _: None))
        elif tree.options.unlabelled_clean and not doubts:
            log.leave_out(photo, "is left out: no test image has a label, so they are not taken as clean.")
        elif all_in_folders and photo.parent == tree.root:
            log.warn("stray image", photo, "has no label and lies outside the folders of images; it is left out.")
        elif labelled or not doubts:  # else the one fault is a table that could not be read
            log.block("image without label", photo, "has no label, and nothing marks it as clean.")
    if left_out:
        log.notes.append(f"{left_out} images in {tree.root} are not listed in {tree.labels_at}, and are left out.")
    return clean


def is_unfinished(sample: Sample, entry: Entry, folders: FolderClasses, log: Log) -> bool:
    """Report an empty label in a folder such as `crack`, where the good parts have a folder of their own."""
    if sample.defects or not folders.clean or folders.is_clean(sample.path) or folders.tree.options.unlabelled_clean:
        return False
    chain = folders.tree.place(sample.path).folders
    if named := [name for name in chain if name not in folders.everywhere and names.hints_at_defects(name)]:
        text = f"lies in the folder {named[-1]}, but {entry.source} marks no defect on it."
        log.block("image without label", sample.path, text)
    return bool(named)


def good_parts(tree: Tree, alone: bool, log: Log) -> list[Entry]:
    """A folder with no labels at all holds good parts, unless anything in it or beside it hints at labels or defects.

    It must be `alone`: beside labelled folders, or for scoring a model, its name or the user has to say so.
    """
    name = Path(os.path.abspath(tree.root)).name
    said = names.clean_names([name], tree.options)
    doubt = None if tree.options.unlabelled_clean else _sign_of_labels(tree, bool(said))
    if doubt or not (said or tree.options.unlabelled_clean or (alone and not tree.needs_labels)):
        but = f", but {doubt}" if doubt else ""
        raise TfdefectError(
            f"{tree.root} has {len(tree.photos)} images and no labels that can be read{but}. "
            "Sort the images into a folder for each class, point to the labels with --labels, or take the class from "
            "the file name, as in --class-from-name '^[A-Za-z]+'. If all are good parts, add --unlabelled-clean."
        )
    log.notes.append(f"{tree.root} has no labels, so all its {len(tree.photos)} images are taken as good parts.")
    return [Entry(photo, photo, lambda _: None) for photo in tree.photos]


def check_only_clean(tree: Tree) -> None:
    """Folders called clean hold every image. With label files about, that may mean "cleaned up"."""
    stems = tree.by_stem.keys()
    for file in [] if tree.options.unlabelled_clean else _label_like(tree):
        if names.fold(file.stem) in stems or _speaks_of_labels(*tree.relative(file).parts):
            raise TfdefectError(
                f"All the images in {tree.root} lie in folders that mean no defect, but {file} may hold labels that "
                "cannot be read. Choose them with --labels or --format. If all are good parts, add --unlabelled-clean."
            )


def _sign_of_labels(tree: Tree, called_clean: bool) -> str | None:
    root = Path(os.path.abspath(tree.root))
    if files := _label_like(tree) + tree.masks:
        return f"{files[0]} may hold some"
    if folders := [folder for folder in tree.folders if _speaks_of_labels(*folder.parts)]:
        return f"it has a folder called {folders[0]}"
    if any(tree.place(photo).split == "test" for photo in tree.photos):
        return "it has test images, which need labels"
    for name in [root.name, *(photo.stem for photo in tree.photos)]:
        if not called_clean and (names.hints_at_defects(name) or (name != root.name and _speaks_of_labels(name))):
            return f"the name {name} suggests defects or masks"
    if not called_clean and (starts := series(tree.photos)):
        return f"its names fall into series, as classes do ({', '.join(filter(None, starts))})"
    while names.is_part_of_set(root.name):  # DATA is `images` or `images/train` of a larger set
        for other in _beside(root):
            holds_labels = _speaks_of_labels(other.name) and not names.own_words(other.name)
            if holds_labels or _may_hold_labels(other):
                return f"{other} lies beside it: give {root.parent} as DATA"
        root = root.parent
    if not called_clean and (rivals := _clean_rivals(Path(os.path.abspath(tree.root)), tree)):
        return f"it lies beside {rivals[0]}, and so may be a class: give {rivals[0].parent} as DATA"
    return None


def _clean_rivals(root: Path, tree: Tree) -> list[Path]:
    beside = list(filter(Path.is_dir, _beside(root)))
    clean = names.clean_names([other.name for other in beside], tree.options)
    return sorted(other for other in beside if other.name in clean)


def _beside(folder: Path) -> list[Path]:
    others = sorted(folder.parent.iterdir()) if os.access(folder.parent, os.R_OK) else []
    return [other for other in others if other != folder and is_wanted(other.name)]


def _label_like(tree: Tree) -> list[Path]:
    return [file for files in tree.files.values() for file in files if _may_hold_labels(file)]


def _may_hold_labels(file: Path) -> bool:
    return bool(_LABEL_SUFFIX.fullmatch(file.suffix.lower())) and _ABOUT.isdisjoint(names.words(file.stem))


def _speaks_of_labels(*texts: str) -> bool:
    return any(
        names.is_mask_word(word) and word not in ("lab", "target") for text in texts for word in names.words(text)
    )
