"""Rates with exact intervals, and how many images it takes to show one."""

import math

from msgspec import Struct

TAIL = 0.025
"""Of a two-sided 95% interval."""


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


class Rate(Struct, frozen=True):
    count: int
    of: int
    rate: float | None
    interval: list[float] | None


def rate(count: int, total: int, fair: bool) -> Rate:
    """`fair` is false if the images chose the weights or the thresholds, so that no interval would hold."""
    return Rate(count, total, ratio(count, total), list(exact_interval(count, total)) if total and fair else None)


def exact_interval(count: int, total: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval."""
    from scipy.special import betaincinv

    low = betaincinv(count, total - count + 1, TAIL) if count else 0
    high = betaincinv(count + 1, total - count, 1 - TAIL) if count < total else 1
    return float(low), float(high)


def images_needed(target: float) -> int:
    """The fewest images on which no mistake at all puts the interval's upper end at or under `target`."""
    return math.ceil(math.log(TAIL) / math.log1p(-target))


def too_few(total: int, target: float | None, side: str, rate: str) -> list[str]:
    """A note, if `total` images of this side could not show the target even without a mistake."""
    if target is None or not total or (target and total >= images_needed(target)):
        return []
    best = f"even with no mistake, {rate} could be {percent(exact_interval(0, total)[1])}"
    if not target:
        return [f"No number of images can show 0% {rate}. On {counted(total, side + ' image')}, {best}."]
    return [
        f"{counted(total, side + ' image')} cannot show {100 * target:g}% {rate}: {best}. "
        f"That target needs at least {images_needed(target):,} {side} images."
    ]


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{share:.2%}" if 0 < min(share, 1 - share) < 0.005 else f"{share:.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
