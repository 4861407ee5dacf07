"""Rates with exact intervals, and how many images it takes to show one."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from msgspec import Struct

TAIL = 0.025
"""Of a two-sided 95% interval."""
MOST_NEEDED = 10**8
Case = tuple[str, float]
"""An image's or a defect's part, empty if that is unknown, and whether it counts."""


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


class Rate(Struct, frozen=True):
    count: int
    of: int
    rate: float | None
    interval: list[float] | None
    parts: int | None
    """How many parts the interval counts; None if no part is known, so that each case is its own."""


def rate(cases: Sequence[Case], fair: bool) -> Rate:
    """`fair` is false if the images chose the weights or the thresholds, so that no interval would hold."""
    count, shares = int(sum(value for _, value in cases)), by_part(cases)
    share, interval = ratio(count, len(cases)), None
    if share is not None and fair:
        # Where parts have unequal numbers of photos, the rate over photos may lie outside the interval over parts.
        low, high = exact_interval(sum(shares), len(shares))
        interval = [min(low, share), max(high, share)]
    return Rate(count, len(cases), share, interval, len(shares) if any(part for part, _ in cases) else None)


def by_part(cases: Iterable[Case]) -> list[float]:
    """Each part's mean value. Photos of one part tend to go wrong together, so they are worth one trial in all."""
    parts = defaultdict(list)
    for index, (part, value) in enumerate(cases):
        parts[part or index].append(value)
    return [fmean(values) for values in parts.values()]


def exact_interval(count: float, total: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval."""
    from scipy.special import betaincinv

    low = betaincinv(count, total - count + 1, TAIL) if count else 0
    high = betaincinv(count + 1, total - count, 1 - TAIL) if count < total else 1
    return float(low), float(high)


def images_needed(target: float, share: float = 0.0) -> int:
    """The fewest images on which this share of mistakes puts the interval's upper end at or under `target`."""
    sizes = range(1, MOST_NEEDED)
    return 1 + bisect_left(sizes, True, key=lambda total: exact_interval(share * total, total)[1] <= target)


def too_few(total: int, target: float | None, kind: str, rate: str) -> list[str]:
    """A note, if `total` of a kind, such as clean images, could not show the target even without a mistake."""
    if target is None or not total or (target and total >= images_needed(target)):
        return []
    best = f"even with no mistake, {rate} could be {percent(exact_interval(0, total)[1])}"
    if not target:
        return [f"No number of images can show 0% {rate}. On {counted(total, kind)}, {best}."]
    return [
        f"{counted(total, kind)} cannot show {100 * target:g}% {rate}: {best}. "
        f"That target needs at least {images_needed(target):,} {kind}s."
    ]


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{share:.2%}" if 0 < min(share, 1 - share) < 0.005 else f"{share:.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
