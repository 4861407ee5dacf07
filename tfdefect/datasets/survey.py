"""Reading a whole data set, and noting every problem on the way instead of stopping at the first."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from tfdefect.core import images
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import names
from tfdefect.datasets.classes import settle_classes, settle_kind
from tfdefect.datasets.duplicates import fingerprint, near_duplicates
from tfdefect.datasets.folder_classes import FolderClasses
from tfdefect.datasets.formats import FORMATS
from tfdefect.datasets.formats.folders import class_from_name
from tfdefect.datasets.options import DataOptions
from tfdefect.datasets.reading import Entry, Log, Problem, in_threads
from tfdefect.datasets.sample import Dataset, Sample
from tfdefect.datasets.shapes import Labels
from tfdefect.datasets.splits import ORDER, choose_splits, listed_splits
from tfdefect.datasets.tree import Tree


@dataclass(frozen=True)
class Survey:
    dataset: Dataset
    """Every image that could be read with its labels."""
    problems: list[Problem]
    leaked: set[Path]
    """Exact copies of images in a later split, which must not be trained or tuned on."""


def survey(path: Path, options: DataOptions, seed: int) -> Survey:
    tree, log = Tree(path, options), Log()
    format_name, files = _choose_format(tree, log)
    from_masks = format_name in ("masks", "mvtec")
    folders = FolderClasses(tree, tree.photos)
    entries = {entry.image: entry for entry in FORMATS[format_name].read(tree, files, log)}
    labelled = set(entries)
    if log.problems and not labelled and not any(problem.blocking for problem in log.problems):
        raise TfdefectError(
            f"None of the {format_name} labels in {tree.labels_at or tree.root} belongs to an image there. "
            f"{log.problems[0].message} The images have names like {tree.relative(tree.photos[0])}. "
            "Choose the folders with --images and --labels, or another --format."
        )
    if labelled and all(map(folders.is_clean, tree.photos)):
        folders.clean.clear()  # a folder called `clean` that holds the whole labelled set says nothing of its images
    clean_folders = {chain[-1] for chain in folders.clean}
    if clean_folders:
        log.notes.append(f"Folders that mean no defect: {', '.join(sorted(clean_folders))}.")
    entries |= {entry.image: entry for entry in _unlabelled(tree, folders, labelled, log)}
    refused = {problem.file for problem in log.problems if problem.blocking}
    ordered = [entries[photo] for photo in tree.photos if photo in entries and photo not in refused]
    read = [found for found in in_threads(partial(_read, tree, log), ordered, "Reading images") if found]
    fingerprints = {sample.path: found for sample, found in read}

    samples = settle_classes([sample for sample, _ in read], options, clean_folders, log)
    samples, kind = settle_kind(samples, from_masks, log)
    for sample in samples:
        if sample.defects and folders.is_clean(sample.path):
            log.warn(
                "defect among clean images", sample.path, "is in a clean folder but has a label; the label counts."
            )

    listed = listed_splits(tree, log, from_masks)
    given = [entries[s.path].split or tree.place(s.path).split or listed.get(s.path) for s in samples]
    twins = defaultdict(list)
    for index, sample in enumerate(samples):
        twins[sample.digest].append(index)
    firsts = [group[0] for group in twins.values()]
    near = [(firsts[a], firsts[b]) for a, b in near_duplicates([fingerprints[samples[at].path] for at in firsts])]
    copies = near + [(group[0], index) for group in twins.values() for index in group[1:]]
    splits, own_splits = choose_splits(tree, samples, given, copies, seed, log)
    samples = [replace(sample, split=split) for sample, split in zip(samples, splits, strict=True)]
    leaked = _report_copies(samples, list(twins.values()), near, log)

    classes = sorted({defect.label for sample in samples for defect in sample.defects})
    if kind == "classes" and classes and all(sample.defects for sample in samples):
        log.notes.append("No image is clean. If a class means no defect, name it with --clean-class.")
    dataset = Dataset(tree.root, format_name, kind, classes, samples, own_splits, log.notes)
    problems = sorted(set(log.problems), key=lambda problem: (not problem.blocking, problem.kind, problem.message))
    return Survey(dataset, problems, leaked)


def _choose_format(tree: Tree, log: Log) -> tuple[str, list[Path]]:
    chosen = tree.options.format.lower()
    if chosen and chosen not in FORMATS:
        raise TfdefectError(f"--format {chosen} is unknown. Choose from {', '.join(FORMATS)}.")
    found = {name: files for name in ([chosen] if chosen else FORMATS) if (files := FORMATS[name].find(tree))}
    if not chosen and (tree.labels_at or len(found) > 1):
        found.pop("folders", None)
    if not found and tree.options.unlabelled_clean and not chosen and not tree.labels_at:
        return "folders", []
    if not found:
        suffixes = ", ".join(f"{len(files)} {suffix}" for suffix, files in tree.files.items() if suffix and files)
        raise TfdefectError(
            f"{tree.labels_at or tree.root} has no {chosen + ' ' if chosen else ''}labels that can be read. Found "
            f"{len(tree.photos)} images, such as {tree.relative(tree.photos[0])}; other files: {suffixes or 'none'}. "
            "Sort the images into a folder for each class, point to the labels with --labels, or take the class "
            "from the file name, as in --class-from-name '^[A-Za-z]+'."
        )
    name, *others = found
    for other in others:
        if found[other] is not found[name]:
            example = tree.relative(found[other][0])
            log.notes.append(f"Read as {name}. There are {other} labels too ({example}): --format {other} reads those.")
    return name, found[name]


def _unlabelled(tree: Tree, folders: FolderClasses, labelled: set[Path], log: Log) -> list[Entry]:
    """Entries for the images that something marks as clean. A missing label alone never does."""
    explained = {problem.file for problem in log.problems if problem.blocking}
    # A label file that failed or lost its image may be the one that an unlabelled image lacks.
    doubts = bool(explained - set(log.blame.values()))
    is_selection = tree.labels_at is not None and tree.labels_at.suffix.lower() in (".csv", ".tsv", ".json")
    all_in_folders = bool(labelled) and all(photo.parent != tree.root for photo in labelled)
    clean, left_out = [], 0
    for photo in tree.photos:
        if photo in labelled or photo in explained or photo in log.blame:
            continue
        named = class_from_name(tree, photo)
        marked = folders.is_clean(photo) or (named and names.clean_names([named], tree.options.clean_class))
        if is_selection and not tree.options.unlabelled_clean:
            left_out += 1
        elif marked or (tree.options.unlabelled_clean and not doubts):
            clean.append(Entry(photo, photo, lambda _: None))
        elif all_in_folders and photo.parent == tree.root:
            log.warn("stray image", photo, "has no label and lies outside the folders of images; it is left out.")
        elif labelled or not doubts:  # else the one fault is a table that could not be read
            log.block("image without label", photo, "has no label, and nothing marks it as clean.")
    if left_out:
        log.notes.append(f"{left_out} images in {tree.root} are not listed in {tree.labels_at}, and are left out.")
    return clean


def _read(tree: Tree, log: Log, entry: Entry) -> tuple[Sample, np.ndarray] | None:
    """Decode an image once, for all that is needed of its pixels, and draw its labels."""
    with log.guard(entry.image, "unreadable"):
        stored = images.decode(entry.image)
        pixels = images.visible_pixels(stored)
        height, width, channels = pixels.shape
        labels = Labels(width, height, tree.options.line_width, turned=stored.orientation in (5, 6, 7, 8))
        shared = entry.source != entry.image and entry.image.stem not in entry.source.stem
        about = f" (image {entry.image.name})" if shared else ""
        with log.guard(entry.source, about=about):
            entry.draw(labels)
            for kind, text in labels.warnings:
                log.warn(kind, entry.source, text, about)
            named = class_from_name(tree, entry.image)
            defects = tuple(replace(defect, label=named) if named else defect for defect in labels.defects)
            bits, digest = images.bit_depth(pixels), images.digest(pixels)
            sample = Sample(entry.image, width, height, channels, bits, digest, "train", defects, labels.ignore)
            return sample, fingerprint(pixels)
    return None


def _report_copies(samples: list[Sample], twins: list[list[int]], near: list[tuple[int, int]], log: Log) -> set[Path]:
    leaked, keepers = set(), {}
    for group in twins:
        keeper = keepers[group[0]] = max((samples[at] for at in group), key=lambda sample: ORDER.index(sample.split))
        for sample in (samples[at] for at in group if samples[at] is not keeper):
            text = f"has the same pixels as {keeper.path}"
            if sample.split != keeper.split:
                leaked.add(sample.path)
                log.warn("duplicate", sample.path, f"{text} in {keeper.split}, so it is left out of {sample.split}.")
            else:
                log.warn("duplicate", sample.path, f"{text}{', but other classes' * (sample.labels != keeper.labels)}.")
    for first, second in ((keepers[a], keepers[b]) for a, b in near):
        if first.split != second.split:
            text = f"in {first.split} is nearly the same as {second.path} in {second.split}, which may flatter scores."
            log.warn("near-duplicate", first.path, text)
    return leaked
