"""Reading one DATA folder: its format, its labels and its pixels."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from tfdefect.core import heights, images
from tfdefect.core.decoding.stored import Stored
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import names, unlabelled
from tfdefect.datasets.formats import FORMATS
from tfdefect.datasets.formats.folders import class_from_name
from tfdefect.datasets.labels.frames import turn_upright
from tfdefect.datasets.labels.shapes import Labels
from tfdefect.datasets.layout.folder_classes import FolderClasses
from tfdefect.datasets.options import DataOptions
from tfdefect.datasets.reading import Entry, Log, in_threads
from tfdefect.datasets.sample import Sample, Split
from tfdefect.datasets.splitting.duplicates import fingerprint
from tfdefect.datasets.splitting.lists import listed_splits
from tfdefect.datasets.tree import Tree


@dataclass
class Folder:
    tree: Tree
    format: str
    classes: FolderClasses
    samples: list[Sample]
    """With their labels as the files spell them, and no split yet."""
    fingerprints: dict[Path, np.ndarray]
    given: dict[Path, Split | None]
    """The split that the files put each image in, whether it could be read or not."""
    from_masks: bool


def read_folder(tree: Tree, alone: bool, log: Log) -> Folder:
    """`alone` says that no other folder is read with it."""
    log.notes += tree.notes
    format_name, files, rivals = _choose_format(tree, log)
    classes = FolderClasses(tree, tree.photos)
    found = _entries(tree, format_name, files, classes, log) if files else unlabelled.good_parts(tree, alone, log)
    entries = {entry.image: entry for entry in found}
    refused = {problem.file for problem in log.problems if problem.blocking}
    ordered = [entries[photo] for photo in tree.photos if photo in entries and photo not in refused]
    read = [each for each in in_threads(partial(_read, tree, log), ordered, "Reading images") if each]
    from_masks = any(entry.masks for entry in found)
    if not from_masks:
        read = [each for each in read if not unlabelled.is_unfinished(each[0], entries[each[0].path], classes, log)]
    samples = _with_parts(tree, [sample for sample, _ in read], log)
    if rivals and samples and not log.problems and not any(sample.defects for sample in samples):
        raise TfdefectError(
            f"The {format_name} labels in {tree.root} mark no defect, but there are {rivals[0]} labels too. "
            f"Choose with --format {rivals[0]} or --format {format_name}."
        )
    listed = listed_splits(tree, log, from_masks)
    given = {at: entry.split or tree.place(at).split or listed.get(at) for at, entry in entries.items()}
    return Folder(tree, format_name, classes, samples, {each.path: detail for each, detail in read}, given, from_masks)


def _choose_format(tree: Tree, log: Log) -> tuple[str, list[Path], list[str]]:
    """The format, its files, and the formats of any other label files."""
    chosen = tree.options.format.lower()
    found = {name: files for name in ([chosen] if chosen else FORMATS) if (files := FORMATS[name].find(tree))}
    if not chosen and (tree.labels_at or len(found) > 1):
        found.pop("folders", None)
    if not found and chosen in ("", "folders") and not tree.labels_at:
        return "folders", [], []
    if not found:
        suffixes = ", ".join(f"{len(files)} {suffix}" for suffix, files in tree.files.items() if suffix and files)
        raise TfdefectError(
            f"{tree.labels_at or tree.root} has no {chosen + ' ' if chosen else ''}labels that can be read. Found "
            f"{len(tree.photos)} images, such as {tree.relative(tree.photos[0])}; other files: {suffixes or 'none'}. "
            f"Point to the labels with --labels. The formats are {', '.join(FORMATS)}."
        )
    name, *others = found
    rivals = [other for other in others if not set(found[other]) <= set(found[name])]
    for other in rivals:
        example = tree.relative(found[other][0])
        log.notes.append(f"Read as {name}. There are {other} labels too ({example}): --format {other} reads those.")
    return name, found[name], rivals


def _entries(tree: Tree, format_name: str, files: list[Path], classes: FolderClasses, log: Log) -> list[Entry]:
    entries = list(FORMATS[format_name].read(tree, files, log))
    if log.problems and not entries and not any(problem.blocking for problem in log.problems):
        raise TfdefectError(
            f"None of the {format_name} labels in {tree.labels_at or tree.root} belongs to an image there. "
            f"{log.problems[0].message} The images have names like {tree.relative(tree.photos[0])}. "
            "Choose the folders with --images and --labels, or another --format."
        )
    if all(map(classes.is_clean, tree.photos)):
        if entries or log.problems:
            classes.clean.clear()  # a folder called `clean` may hold the whole labelled set
            classes.clean_in_names.clear()
        else:
            unlabelled.check_only_clean(tree)
    if classes.clean_names:
        what = "File names" if classes.in_names else "Folders"
        log.notes.append(f"{what} that mean no defect: {', '.join(sorted(classes.clean_names))}.")
    return entries + unlabelled.clean_entries(tree, classes, {entry.image for entry in entries}, log)


def _read(tree: Tree, log: Log, entry: Entry) -> tuple[Sample, np.ndarray] | None:
    """Decode an image once, for all that is needed of its pixels, and draw its labels."""
    with log.guard(entry.image, "unreadable"):
        stored = images.decode(entry.image)
        pixels = images.visible_pixels(stored)
        height, width, channels = pixels.shape
        span = heights.span(pixels) if heights.is_height_map(pixels) else None
        if heights.is_height_map(pixels) and span is None:
            raise TfdefectError(f"{entry.image} is a height map in which nothing was measured: it is all holes.")
        shared = entry.source != entry.image and entry.image.stem not in entry.source.stem
        about = f" (image {entry.image.name})" if shared else ""
        with log.guard(entry.source, about=about):
            labels = _draw(entry, stored, tree.options)
            if labels.left_out:
                log.leave_out(entry.image, labels.left_out)
                return None
            for kind, text in labels.warnings:
                log.warn(kind, entry.source, text, about)
            named = class_from_name(tree, entry.image)
            defects = tuple(replace(defect, label=named) if named else defect for defect in labels.defects)
            facts = width, height, channels, images.bit_depth(pixels), images.digest(pixels)
            sample = Sample(entry.image, *facts, "train", defects, labels.ignore, heights=span)
            return sample, fingerprint(heights.to_levels(pixels, span) if span else pixels)
    return None


def _draw(entry: Entry, stored: Stored, options: DataOptions) -> Labels:
    as_stored = options.label_frame == "stored"
    height, width = images.upright(stored.pixels, 1 if as_stored else stored.orientation).shape[:2]
    turned = stored.orientation in (5, 6, 7, 8) and not as_stored
    labels = Labels(width, height, options.line_width, turned, upright=options.label_frame == "upright")
    entry.draw(labels)
    drawn = {defect.label for defect in labels.defects}
    for tag in labels.tags if names.clean_names(drawn, options) == drawn else []:
        labels.add(tag)
    if as_stored:
        turn_upright(labels, stored.orientation)
    return labels


def _with_parts(tree: Tree, samples: list[Sample], log: Log) -> list[Sample]:
    if not (pattern := tree.options.group_by):
        return samples
    samples = [replace(sample, part=tree.part_of(sample.path, pattern)) for sample in samples]
    if samples and not any(sample.part for sample in samples):
        example = tree.relative(samples[0].path)
        raise TfdefectError(f"--group-by {pattern!r} matches no image's path, such as {example}.")
    for sample in samples:
        if not sample.part:
            log.warn("no group", sample.path, "does not match --group-by, so it is a part of its own.")
    return samples
