"""Settling the classes: one spelling for each, the user's merges and drops, and the kind of labels."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import get_args

from tfdefect.core.defects import Defect
from tfdefect.datasets import names
from tfdefect.datasets.labels.shapes import TurnedBox, filled
from tfdefect.datasets.options import DataOptions
from tfdefect.datasets.reading import Log
from tfdefect.datasets.sample import LabelKind, Sample


def settle_classes(samples: list[Sample], options: DataOptions, folders: set[str], log: Log) -> list[Sample]:
    """Rename and remove defects. `folders` are the clean folders' names, which --clean-class may also have meant."""
    spelling = _spellings(samples, log)
    merges = {names.class_key(old): new for old, new in options.merge.items()}
    renamed = {label: merges.get(names.class_key(label), usual) for label, usual in spelling.items()}
    dropped = set(map(names.class_key, options.drop))
    known = set(map(names.class_key, [*spelling, *renamed.values(), *folders]))
    for option in "drop", "merge", "clean-class", "defect-class":
        for name in getattr(options, option.replace("-", "_")):
            if names.class_key(name) not in known:
                have = ", ".join(sorted(set(spelling.values())))
                log.notes.append(f"--{option} {name} matches no class here. The classes are: {have}.")
    clean = names.clean_names({*renamed.values(), *folders}, options) & set(renamed.values())
    names.check_clean_names(clean, options)
    if clean:
        log.notes.append(f"Labels that mean no defect: {', '.join(sorted(clean))}.")
    gone = {old for old, new in renamed.items() if {names.class_key(old), names.class_key(new)} & dropped}
    settled, emptied = [], 0
    for sample in samples:
        wanted = [defect for defect in sample.defects if defect.label not in gone]
        if sample.defects and not wanted:
            if sample.defects[0].box is None:  # dropping an image's class does not make it a good part
                continue
            emptied += 1
        defects = [d if renamed[d.label] == d.label else replace(d, label=renamed[d.label]) for d in wanted]
        kept = [defect for defect in defects if defect.label not in clean]
        if kept and any(defect.box is None and defect.label in clean for defect in defects):
            log.block("bad label", sample.path, f"is labelled both as clean and as {kept[0].label}.")
        elif kept and kept[0].box is None:
            settled.append(replace(sample, defects=tuple(dict.fromkeys(kept))))
        else:
            settled.append(replace(sample, defects=tuple(kept)))
    if emptied:
        log.notes.append(f"{emptied} images had only dropped classes, and now count as clean.")
    return settled


def _spellings(samples: list[Sample], log: Log) -> dict[str, str]:
    """Each label's commonest spelling."""
    counts = Counter(defect.label for sample in samples for defect in sample.defects)
    example = {defect.label: sample.path for sample in samples for defect in sample.defects}
    variants = defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], label.swapcase())):
        variants[names.class_key(label)].append(label)
    for usual, *others in variants.values():
        for other in others:
            text = f"has the class {other!r}, which differs from {usual!r} only in case or spacing; they are merged."
            log.warn("class spelling", example[other], text)
    return {label: group[0] for group in variants.values() for label in group}


def settle_kinds(folders: list[tuple[list[Sample], bool]], log: Log) -> tuple[list[Sample], LabelKind]:
    """Of several folders, each with whether it was read from masks, the poorest kind of label is that of all."""
    settled = [_settle_kind(samples, from_masks, log) for samples, from_masks in folders]
    kinds = {kind for samples, kind in settled if any(sample.defects for sample in samples)} or {settled[0][1]}
    poorest = min(kinds, key=get_args(LabelKind).index)
    samples = [sample for own, _ in settled for sample in own]
    if len(kinds) == 1 or poorest == "masks":
        return samples, poorest
    log.notes.append(f"Some folders are labelled only with {poorest}, so only the {poorest} of all are used.")

    def reduced(sample: Sample) -> tuple[Defect, ...]:
        if poorest == "classes":
            return tuple(map(Defect, sample.labels))
        return tuple(replace(defect, mask=None) for defect in sample.defects)

    return [replace(sample, defects=reduced(sample)) for sample in samples], poorest


def _settle_kind(samples: list[Sample], from_masks: bool, log: Log) -> tuple[list[Sample], LabelKind]:
    """Give every defect the same kind of label."""
    defects = [defect for sample in samples for defect in sample.defects]
    if from_masks:
        return samples, "masks"
    if all(defect.box is None for defect in defects):
        return samples, "classes"
    placed = []
    for sample in samples:
        if any(defect.box is None for defect in sample.defects):
            log.block("bad label", sample.path, "has a class but no shape, while other images have shapes.")
        else:
            placed.append(sample)
    outlined = any(defect.mask and not isinstance(defect, TurnedBox) for defect in defects)
    if outlined and (boxes := sum(defect.mask is None and defect.box is not None for defect in defects)):
        log.notes.append(
            f"{boxes} of the {len(defects)} defects have a box and no outline; the whole box is their mask."
        )

    def alike(defect: Defect) -> Defect:
        return Defect(defect.label, defect.box, defect.mask or filled(defect.box) if outlined and defect.box else None)

    placed = [replace(sample, defects=tuple(map(alike, sample.defects))) for sample in placed]
    return placed, "instances" if outlined else "boxes"
