"""What the rules make of a candidate, should it reach its threshold. Verdicts and calibration both start here."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from tfdefect.core.defects import Defect, Mask
from tfdefect.inspection.rules.measure import Size
from tfdefect.inspection.rules.rule_file import ClassRule, Rules

Sizes = np.ndarray
"""A defect's measure for each of a rule's size limits."""


class Breach(NamedTuple):
    """A reason to stop the part, which holds if the defect reaches its threshold."""

    defect: Defect
    kind: Literal["found", "count", "size", "unmeasured"]
    """`found` is for a class without limits. `unmeasured` can send a part to review, but never fail it."""
    words: str = ""


def counts(defect: Defect, rule: ClassRule, rules: Rules) -> bool:
    """Whether the rules take notice of a candidate at all, whatever its score."""
    return not rule.ignore and (not rules.regions or rules.regions.touch(defect))


def by_class(defects: Iterable[Defect]) -> dict[str, list[Defect]]:
    classes = defaultdict(list)
    for defect in defects:
        classes[defect.label].append(defect)
    return classes


def identity(defect: Defect) -> tuple[int | None, int]:
    """The same for all reports of one defect."""
    return defect.instance, id(defect) if defect.instance is None else 0


def breaches(defects: Iterable[Defect], rule: ClassRule, rules: Rules) -> Iterator[Breach]:
    """Of one class's candidates, which come strongest first. Under `max_count = n`, its n strongest are no breach."""
    seen, sized = set(), bool(rule.size_limits())
    adding = [name != "width" for name, _, _ in rule.size_limits()]
    largest: dict[object, Sizes] = {}  # of the reports of each defect on a spot
    totals: dict[int, Sizes] = {}
    for defect in defects:
        if not counts(defect, rule, rules):
            continue
        if rule.max_count is None and not sized:
            yield Breach(defect, "found")
        rest = defect.rough and defect.spot and rule.max_count  # perhaps of a defect that is counted already
        if rule.max_count is not None and identity(defect) not in seen and not rest:
            seen.add(identity(defect))
            if len(seen) > rule.max_count:
                yield Breach(defect, "count")
        if (sized and not (defect.mask and defect.mask.area)) or (defect.rough and rule.max_count):
            yield Breach(defect, "unmeasured", f"score {defect.score:.3g}, with no outline to measure or count")
        elif sized and defect.mask and (words := _excess(sizes := _sizes(defect.mask, rule, rules), rule)):
            yield Breach(defect, "size", words)
        elif sized and defect.spot:
            before = largest.get(piece := (defect.spot, identity(defect)), 0)
            largest[piece] = np.maximum(sizes, before)
            totals[defect.spot] = totals.get(defect.spot, 0) + (largest[piece] - before)
            if words := _excess(totals[defect.spot] * adding, rule):
                yield Breach(defect, "unmeasured", f"in pieces that may be one defect, together {words}")


def _sizes(mask: Mask, rule: ClassRule, rules: Rules) -> Sizes:
    in_pixels, in_millimetres = Size(mask), Size(mask, rules.pixel or (1, 1))
    limits = rule.size_limits()
    return np.array([getattr(in_pixels if unit == "px" else in_millimetres, name) for name, unit, _ in limits], float)


def _excess(sizes: Sizes, rule: ClassRule) -> str | None:
    """The first size limit that is broken, in words."""
    for value, (quantity, unit, limit) in zip(sizes.tolist(), rule.size_limits(), strict=True):
        if value > limit * (1 + 1e-6):  # 20 pixels of 0.1 mm are not more than 2 mm
            return f"{quantity} {_above(value, limit)} {unit} > {limit:.12g} {unit}".removeprefix("length ")
    return None


def _above(value: float, limit: float) -> str:
    """A value with just enough decimals to show that it is past the limit."""
    first = max(1, 1 - math.floor(math.log10(value)))
    return next((f"{round(value, n):.12g}" for n in range(first, 10) if round(value, n) > limit), repr(value))
