"""Honouring the splits that a data set has, drawing those it lacks, and keeping them from leaking."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import names
from tfdefect.datasets.pairing import Matcher
from tfdefect.datasets.reading import Log, read_text
from tfdefect.datasets.sample import Sample, Split
from tfdefect.datasets.tree import Tree

SHARES: dict[Split, float] = {"train": 0.70, "val": 0.15, "test": 0.15}
ORDER = list(SHARES)


def listed_splits(tree: Tree, log: Log, masks: bool) -> dict[Path, Split]:
    """The splits from lists such as `ImageSets/Main/val.txt`. Of several folders of lists, the fitting one counts."""
    lists = [file for file in tree.files.get(".txt", []) if names.fold(file.stem) in names.SPLITS]
    if not lists:
        return {}
    folder = "segmentation" if masks else "main"
    lists = [file for file in lists if names.fold(file.parent.name) == folder] or lists
    matcher = Matcher(tree, log)
    found: dict[Path, Split] = {}
    for file in sorted(lists, key=lambda file: ORDER.index(names.SPLITS[names.fold(file.stem)])):
        split = names.SPLITS[names.fold(file.stem)]
        with log.guard(file):
            for line in filter(str.strip, read_text(file).splitlines()):
                if photo := matcher.by_written_path(file, line) or matcher.by_written_path(file, line.split()[0]):
                    found[photo] = split
    return found


def choose_splits(
    tree: Tree, samples: list[Sample], given: list[Split | None], copies: list[tuple[int, int]], seed: int, log: Log
) -> tuple[list[Split], frozenset[Split]]:
    """Each sample's split, and which splits the files define. `copies` are pairs that a draw keeps together."""
    own = set(filter(None, given))
    defective = {split or "train" for sample, split in zip(samples, given, strict=True) if sample.defects}
    if "train" in own and defective and "train" not in defective:
        log.notes.append("The training split has no defects to learn from, so all images are split anew.")
        own = set()
    if own == {"train"}:
        own = set()
    splits: list[Split] = [split if split and own else "train" for split in given]
    if own and None in given:
        log.notes.append(f"{given.count(None)} images are in no split, and are taken for training.")
    parts = _same_part(tree, samples, log)
    _keep_parts_whole(splits, _groups(range(len(samples)), parts), log)
    if not own.issubset(splits):
        log.notes.append("That would empty a split, so all images are split anew.")
        own, splits = set(), ["train"] * len(samples)
    if "val" not in own and "train" in splits:
        shares = {split: share for split, share in SHARES.items() if split != "test" or not own}
        pool = [index for index, split in enumerate(splits) if split == "train"]
        groups = _groups(pool, parts + copies)
        if len(groups) < len(shares):  # so few scenes that keeping copies together would leave a split empty
            groups = _groups(pool, parts + [(a, b) for a, b in copies if samples[a].digest == samples[b].digest])
        for group, split in _draw(samples, groups, shares, seed):
            for index in group:
                splits[index] = split
        drawn = "Validation images are drawn from the training split" if own else "The images are split 70/15/15"
        log.notes.append(f"{drawn}, with seed {seed}.")
    return splits, frozenset(own)


def _same_part(tree: Tree, samples: list[Sample], log: Log) -> list[tuple[int, int]]:
    if not (pattern := tree.options.group_by):
        return []
    first: dict[str, int] = {}
    pairs, unmatched = [], []
    for index, sample in enumerate(samples):
        path = tree.relative(sample.path)
        if part := names.find_pattern(pattern, "--group-by", path.stem, path.name, path.as_posix()):
            pairs.append((first.setdefault(part, index), index))
        else:
            unmatched.append(sample.path)
    if unmatched and not pairs:
        raise TfdefectError(f"--group-by {pattern!r} matches no image's path, such as {tree.relative(unmatched[0])}.")
    for path in unmatched:
        log.warn("no group", path, "does not match --group-by, so it is a part of its own.")
    return pairs


def _groups(members: Iterable[int], pairs: list[tuple[int, int]]) -> list[list[int]]:
    """The sets of members that the pairs connect."""
    leaders = {member: member for member in members}

    def leader(member: int) -> int:
        while leaders[member] != member:
            leaders[member] = leaders[leaders[member]]
            member = leaders[member]
        return member

    for first, second in pairs:
        if first in leaders and second in leaders:
            leaders[leader(second)] = leader(first)
    groups = defaultdict(list)
    for member in leaders:
        groups[leader(member)].append(member)
    return list(groups.values())


def _keep_parts_whole(splits: list[Split], parts: list[list[int]], log: Log) -> None:
    moved = 0
    for part in parts:
        counts = Counter(splits[index] for index in part)
        home = max(reversed(ORDER), key=counts.__getitem__)
        moved += len(part) - counts[home]
        for index in part:
            splits[index] = home
    if moved:
        log.notes.append(f"--group-by moved {moved} images to the split that has most photos of their part.")


def _draw(
    samples: list[Sample], groups: list[list[int]], shares: dict[Split, float], seed: int
) -> Iterable[tuple[list[int], Split]]:
    """Deal out the groups, rarest class first, each to the split that lacks its class most.

    The order comes from the pixels, so renaming or moving files does not change the split.
    """
    contents = [Counter(label for index in group for label in samples[index].labels or [""]) for group in groups]
    totals: Counter[str] = Counter()
    for content in contents:
        totals.update(content)
    rarest = [min(content, key=lambda label: (totals[label], label)) for content in contents]
    lots = [hashlib.sha256(f"{seed} {min(samples[i].digest for i in group)}".encode()).digest() for group in groups]
    dealt: dict[Split, Counter[str]] = {split: Counter() for split in shares}
    whole = sum(shares.values())
    for at in sorted(range(len(groups)), key=lambda at: (totals[rarest[at]], rarest[at], lots[at])):
        label = rarest[at]
        lacking = [split for split in shares if not dealt[split][label]]
        due = sum(counts[label] for counts in dealt.values()) + contents[at][label]
        split = lacking[0] if lacking else max(shares, key=lambda s: shares[s] / whole * due - dealt[s][label])
        dealt[split].update(contents[at])
        yield groups[at], split
