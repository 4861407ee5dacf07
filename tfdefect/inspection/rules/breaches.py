"""What the rules make of a candidate, should it reach its threshold. Verdicts and calibration both start here."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from tfdefect.core.defects import Defect, Mask
from tfdefect.inspection.rules.measure import Size
from tfdefect.inspection.rules.rule_file import ClassRule, Rules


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
    for defect in defects:
        if not counts(defect, rule, rules):
            continue
        if rule.max_count is None and not sized:
            yield Breach(defect, "found")
        if rule.max_count is not None and identity(defect) not in seen:
            seen.add(identity(defect))
            if len(seen) > rule.max_count:
                yield Breach(defect, "count")
        if (sized and not (defect.mask and defect.mask.area)) or (defect.rough and rule.max_count):
            yield Breach(defect, "unmeasured")
        elif sized and defect.mask and (words := _excess(defect.mask, rule, rules)):
            yield Breach(defect, "size", words)


def _excess(mask: Mask, rule: ClassRule, rules: Rules) -> str | None:
    """The first size limit that a mask breaks, in words."""
    for quantity, unit, limit in rule.size_limits():
        value = getattr(Size(mask, rules.pixel if unit != "px" and rules.pixel else (1, 1)), quantity)
        if value > limit * (1 + 1e-6):  # 20 pixels of 0.1 mm are not more than 2 mm
            return f"{quantity} {_above(value, limit)} {unit} > {limit:.12g} {unit}".removeprefix("length ")
    return None


def _above(value: float, limit: float) -> str:
    """A value with just enough decimals to show that it is past the limit."""
    first = max(1, 1 - math.floor(math.log10(value)))
    return next((f"{round(value, n):.12g}" for n in range(first, 10) if round(value, n) > limit), repr(value))
