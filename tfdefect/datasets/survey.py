"""Reading a whole data set, and noting every problem on the way instead of stopping at the first."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tfdefect.datasets import memory
from tfdefect.datasets.folder import Folder, read_folder
from tfdefect.datasets.labels.classes import settle_classes, settle_kinds
from tfdefect.datasets.options import DataOptions
from tfdefect.datasets.reading import Log, Problem
from tfdefect.datasets.sample import Dataset, LabelKind, Sample, Split
from tfdefect.datasets.sources import Data, open_trees
from tfdefect.datasets.splitting.duplicates import near_duplicates
from tfdefect.datasets.splitting.parts import suggest_grouping
from tfdefect.datasets.splitting.splits import ORDER, Splitter


@dataclass(frozen=True)
class Survey:
    dataset: Dataset
    """Every image that could be read with its labels."""
    problems: list[Problem]
    stopping: list[Problem]
    """The blocking problems that --skip-bad does not pass over."""
    leaked: set[Path]
    """Exact copies of images in a later split, which must not be trained or tuned on."""
    given: dict[Path, Split | None]

    @property
    def usable(self) -> Dataset:
        return replace(self.dataset, samples=[each for each in self.dataset.samples if each.path not in self.leaked])


def survey(data: Data, options: DataOptions, seed: int, reading: dict[str, Any] | None = None) -> Survey:
    trees = open_trees(data, options, reading)
    logs = [Log() for _ in trees]
    folders = [read_folder(tree, len(trees) == 1, log) for tree, log in zip(trees, logs, strict=True)]
    log = Log([each for own in logs for each in own.problems], [note for own in logs for note in own.notes])
    samples, kind = _settle(folders, log)

    twins = defaultdict(list)
    for index, sample in enumerate(samples):
        twins[sample.digest].append(index)
    firsts = [group[0] for group in twins.values()]
    fingerprints = {path: each for folder in folders for path, each in folder.fingerprints.items()}
    near = [(firsts[a], firsts[b]) for a, b in near_duplicates([fingerprints[samples[at].path] for at in firsts])]
    splitter = Splitter(samples, near + [(group[0], at) for group in twins.values() for at in group[1:]], seed)
    own_splits, split_note = splitter.split([(folder.tree, folder.given) for folder in folders])
    samples = [replace(sample, split=splitter.splits[at]) for at, sample in enumerate(samples)]
    leaked = _report_copies(samples, list(twins.values()), near, log)
    if not any(sample.part for sample in samples):
        log.notes += filter(None, [suggest_grouping(samples, [fingerprints[sample.path] for sample in samples])])

    classes = sorted({defect.label for sample in samples for defect in sample.defects})
    is_whole = not any(problem.blocking for problem in log.problems)  # else the missing side may be among those files
    if is_whole and kind == "classes" and classes and all(sample.defects for sample in samples):
        log.notes.append("No image is clean. If a class means no defect, name it with --clean-class.")
    if is_whole and samples and not classes:
        log.notes.append("No image has a defect: this data shows only what good parts look like.")
    dataset = Dataset(
        trees[0].root,
        " and ".join(dict.fromkeys(folder.format for folder in folders)),
        kind,
        classes,
        samples,
        own_splits,
        list(dict.fromkeys(log.notes)),
        split_note,
        tuple(tree.root for tree in trees),
        memory.remember(options, seed, [(folder.tree, list(folder.fingerprints)) for folder in folders]),
    )
    problems = sorted(set(log.problems), key=lambda problem: (not problem.blocking, problem.kind, problem.message))
    lenient = [tree for tree in trees if tree.options.skip_bad and samples]
    stopping = [
        problem
        for problem in problems
        if problem.blocking and len(lenient) < len(trees) and not any(tree.holds(problem.file) for tree in lenient)
    ]
    given = {path: split for folder in folders for path, split in folder.given.items()}
    return Survey(dataset, problems, stopping, leaked, given)


def _settle(folders: list[Folder], log: Log) -> tuple[list[Sample], LabelKind]:
    """The samples of all folders, with one set of classes and one kind of label and pixel."""
    samples = list({sample.path: sample for folder in folders for sample in folder.samples}.values())
    maps = [sample for sample in samples if sample.heights]
    if 0 < len(maps) < len(samples):
        photos = [sample for sample in samples if not sample.heights]
        odd, samples = sorted((maps, photos), key=len)
        for sample in odd:
            what = "is a height map, among photos" if sample.heights else "holds whole numbers, among height maps"
            log.block("mixed images", sample.path, f"{what}. One model reads one kind; choose it with --images.")
    clean_folders = {name for folder in folders for name in folder.classes.clean_names}
    left = {each.path: each for each in settle_classes(samples, folders[0].tree.options, clean_folders, log)}
    groups = []
    for folder in folders:
        own = [left.pop(sample.path) for sample in folder.samples if sample.path in left]
        groups.append((own, folder.from_masks))
        for sample in own:
            if sample.defects and folder.classes.is_clean(sample.path):
                text = "is in a clean folder but has a label; the label counts."
                log.warn("defect among clean images", sample.path, text)
    return settle_kinds(groups, log)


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
