"""Honouring the splits that a data set has, drawing those it lacks, and keeping them from leaking."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from tfdefect.core import geometry
from tfdefect.datasets.sample import Sample, Split
from tfdefect.datasets.tree import Tree

SHARES: dict[Split, float] = {"train": 0.70, "val": 0.15, "test": 0.15}
CLEAN_SHARES: dict[Split, float] = {"train": 0.8, "val": 0.2}
"""Good parts alone cannot test a model, so none are kept back for that."""
ORDER = list(SHARES)
FEWEST, LEAST_SHARE = 10, 0.02


class Splitter:
    """Splits one folder after another, so that a further folder never moves the images of those before it."""

    def __init__(self, samples: list[Sample], copies: list[tuple[int, int]], seed: int) -> None:
        """`copies` are pairs of positions that a draw keeps together."""
        self.samples, self.copies, self.seed = samples, copies, seed
        firsts: dict[str, int] = {}
        self.parts = [(firsts.setdefault(sample.part, at), at) for at, sample in enumerate(samples) if sample.part]
        self.splits: dict[int, Split] = {}
        self.all_clean = not any(sample.defects for sample in samples)

    def split(self, folders: list[tuple[Tree, dict[Path, Split | None]]]) -> tuple[frozenset[Split], str]:
        """Fill `splits`. Gives the splits that the files of every folder define, and an account for the user."""
        owns, notes = [], []
        for tree, given in folders:
            members = {
                at: given[s.path] for at, s in enumerate(self.samples) if s.path in given and at not in self.splits
            }
            own, account = self._folder(members, tree.options.keep_splits)
            owns.append(own)
            notes += [f"Split{f' of {tree.root}' * (len(folders) > 1)}: {account}."] if members else []
        return frozenset(set.intersection(*owns)), "\n".join(notes)

    def _folder(self, given: dict[int, Split | None], keep: bool) -> tuple[set[Split], str]:
        counts = Counter(filter(None, given.values()))
        strays = set() if keep else _strays(counts, len(given))
        own, why = set(counts) - strays, ""
        splits: dict[int, Split] = {at: split or "train" for at, split in given.items()}
        defective = {split for at, split in splits.items() if self.samples[at].defects}
        moved = _keep_parts_whole(splits, linked(splits, self.parts))
        if "train" in own and defective and "train" not in defective and not keep:
            why = ", since the files' own training split has no defects to learn from"
        elif not own.issubset(splits.values()):
            why = ", since keeping each part whole would empty one of the files' own splits"
        if why:
            own, strays, splits = set(), set(), dict.fromkeys(given, "train")
        own = set() if own == {"train"} else own

        self._follow_earlier(splits, self.parts if own else self.parts + self.copies)
        pool = [at for at, split in splits.items() if split == "train" and at not in self.splits]
        clean = self.all_clean or (keep and own and "train" not in defective)
        wanted = {"train", "val", *strays} - (own - {"train"}) if own else ORDER
        shares = {split: share for split, share in (CLEAN_SHARES if clean else SHARES).items() if split in wanted}
        drawn = [split for split in shares if split != "train" and pool]
        self.splits |= splits | (self._drawn(pool, shares) if drawn else {}) | self.splits

        ratio = "/".join(f"{100 * share:.0f}" for share in shares.values())
        loose = len(given) - counts.total()
        facts = [
            f"{_listed(own)} as the files say"
            if own
            else f"drawn {ratio} into {_listed(shares)} with seed {self.seed}{why}",
            own and loose and f"{loose} images in no split join train",
            own and moved and f"--group-by moved {moved} images to the split that has most of their part",
            own and drawn and f"{_listed(drawn)} drawn from train with seed {self.seed}",
            *(f"the files' own {split} has only {counts[split]} of {len(given)} images" for split in sorted(strays)),
        ]
        return own, "; ".join(str(fact) for fact in facts if fact)

    def _follow_earlier(self, splits: dict[int, Split], links: list[tuple[int, int]]) -> None:
        """Put an image where an earlier folder has its part, or a copy of it."""
        for group in linked([*self.splits, *splits], links) if self.splits else []:
            if homes := [self.splits[at] for at in group if at in self.splits]:
                self.splits |= {at: max(homes, key=ORDER.index) for at in group if at not in self.splits}

    def _drawn(self, pool: list[int], shares: dict[Split, float]) -> dict[int, Split]:
        """Near copies stay together, unless there are so few scenes that a split would be left empty, or nearly."""
        exact = [(a, b) for a, b in self.copies if self.samples[a].digest == self.samples[b].digest]
        held = {(split, label) for at, split in self.splits.items() for label in self.samples[at].labels or [""]}
        for copies in self.copies, exact:
            groups = linked(pool, self.parts + copies)
            splits = {
                at: split for group, split in _draw(self.samples, groups, shares, self.seed, held) for at in group
            }
            counts = Counter(splits.values())
            starved = shares == CLEAN_SHARES and len(pool) >= FEWEST and not 2 <= counts["val"] <= counts["train"]
            if self.splits or (len(groups) >= len(shares) and not starved):
                break
        return splits


def _strays(counts: Counter[Split], images: int) -> set[Split]:
    """Splits so small that they are a few stray files, to be filled up by a draw. Beside a `train`, size was meant."""
    least = min(FEWEST, LEAST_SHARE * images) if "train" in counts else LEAST_SHARE * images
    return {split for split, count in counts.items() if count < least and split != "train"}


def _listed(splits: Iterable[Split]) -> str:
    *others, last = sorted(splits, key=ORDER.index)
    return f"{', '.join(others)} and {last}" if others else last


def linked(members: Iterable[int], pairs: list[tuple[int, int]]) -> list[list[int]]:
    """The sets of members that the pairs connect."""
    listed = list(members)
    places = {member: at for at, member in enumerate(listed)}
    links = [(places[first], places[second]) for first, second in pairs if first in places and second in places]
    return [[listed[at] for at in group] for group in geometry.groups(len(listed), links)]


def _keep_parts_whole(splits: dict[int, Split], parts: list[list[int]]) -> int:
    """Move each part's photos to the split that has most of them, and count those that moved."""
    moved = 0
    for part in parts:
        counts = Counter(splits[index] for index in part)
        home = max(reversed(ORDER), key=counts.__getitem__)
        moved += len(part) - counts[home]
        splits.update(dict.fromkeys(part, home))
    return moved


def _draw(
    samples: list[Sample], groups: list[list[int]], shares: dict[Split, float], seed: int, held: set[tuple[Split, str]]
) -> Iterable[tuple[list[int], Split]]:
    """Deal out the groups, rarest class first, each to the split that lacks its class most.

    The order comes from the pixels, so renaming or moving files does not change the split. `held` are the
    classes that each split has from earlier folders.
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
        lacking = [split for split in shares if not dealt[split][label] and (split, label) not in held]
        due = sum(counts[label] for counts in dealt.values()) + contents[at][label]
        split = lacking[0] if lacking else max(shares, key=lambda s: shares[s] / whole * due - dealt[s][label])
        dealt[split].update(contents[at])
        yield groups[at], split
