"""One threshold from the scores of defective and of clean parts, as plain arrays.

A few dozen scores are a poor picture of the parts to come, so each is blurred before anything is counted. The
threshold then moves little when a few images change, and no single one sets it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfdefect.core.errors import TfdefectError

NOTHING = -1.0
"""The score of a class that was not found: it reaches no threshold."""
CERTAIN = 2.0
"""The score of a defect that a rule rejects whatever the thresholds are."""
FAINTEST = 0.01
"""Where a clean part on which nothing was found is taken to lie."""
MOST_DEFECTIVE = 1 / 3
"""Labelled sets are richer in defects than any line, so those weigh as at most this share of the clean parts."""
CLEAN_BLUR, DEFECTIVE_BLUR = (0.7, 0.4), (0.65, 0.5)
"""The blur as a share of a side's spread, and the spread that one score is assumed to have, as a share of the distance
between the sides. Defects vary more than good parts, and few are seen. Chosen by simulation."""
LEAST_BLUR = 0.35
"""Of the other side's, so that a threshold in a wide gap keeps clear of a side whose scores are all alike."""
LIMIT_BLUR = 0.25
"""A limit reads one side's tail, which the full blur would overstate."""
TRIALS = 400


@dataclass(frozen=True)
class Aim:
    """The least `escape_cost` × escapes + overkills; or one limit; or both, with a review band between."""

    max_escape: float | None = None
    max_overkill: float | None = None
    escape_cost: float = 5.0

    def __post_init__(self) -> None:
        for name, limit in ("max_escape", self.max_escape), ("max_overkill", self.max_overkill):
            if limit is not None and not 0 <= limit < 1:
                raise TfdefectError(f"{name} must be at least 0 and under 1 (0.01 means 1%), but is {limit}.")
        if not 0 < self.escape_cost < math.inf:
            raise TfdefectError(f"The escape cost must be a positive number, but is {self.escape_cost}.")

    def escape_weight(self, defective: int, clean: int) -> float:
        """How many overkills one escape among these images is worth."""
        return self.escape_cost * min(1, MOST_DEFECTIVE * clean / defective)


class Band(NamedTuple):
    fail: float
    review: float
    """Equal to `fail` where there is no band."""


def logit(scores: np.ndarray | float) -> np.ndarray:
    clipped = np.clip(scores, 1e-6, 1 - 1e-6)
    return np.log(clipped / (1 - clipped))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-60, 60)))


def allowed(limit: float, images: int) -> int:
    return math.floor(limit * images + 1e-9)


def _score(place: float) -> float:
    return round(float(sigmoid(np.sinh(place))), 7)


class Side:
    """The scores of the clean parts, or of the defective ones, and the mistakes that a threshold makes on them."""

    def __init__(self, scores: Sequence[float] | np.ndarray, clean: bool) -> None:
        self.scores, self.clean = np.sort(np.asarray(scores, float)), clean
        free = self.scores[self.scores < CERTAIN]
        self.lost = int(np.count_nonzero(self.scores == (CERTAIN if clean else NOTHING)))
        """The mistakes that no threshold mends."""
        free = np.where(free == NOTHING, FAINTEST, free) if clean else free[free > NOTHING]
        self.places = np.arcsinh(logit(free if len(free) else np.array([FAINTEST if clean else 1.0])))
        """Logits, drawn in at the ends, where 0.9999 says little more than 0.99."""
        self.middle = float(np.median(self.places))

    def mistakes(self, threshold: float) -> int:
        passed = int(np.searchsorted(self.scores, threshold))
        return len(self.scores) - passed if self.clean else passed

    def blur(self, distance: float) -> float:
        """From the spread of the half that faces the other side, whose middle is `distance` away."""
        (share, assumed), count = CLEAN_BLUR if self.clean else DEFECTIVE_BLUR, len(self.places)
        facing = self.places[count // 2 :] if self.clean else self.places[: (count + 1) // 2]
        spread = math.sqrt(np.mean((facing - self.middle) ** 2) + (assumed * distance) ** 2 / count)
        return max(share * spread * count**-0.2, 1e-3)

    def blurred_mistakes(self, trials: np.ndarray, blur: float) -> np.ndarray:
        places, counts = np.unique(self.places.round(3), return_counts=True)
        return sigmoid((trials[:, None] - places) / (-blur if self.clean else blur)) @ counts

    def limit(self, share: float, distance: float = 0.0) -> float:
        """The threshold nearest the other side that keeps the mistakes within a share, both counted and blurred."""
        total, blur = len(self.scores), LIMIT_BLUR * self.blur(distance)
        trials = np.linspace(self.places[0] - 3 * blur, self.places[-1] + 3 * blur, TRIALS)
        # Less than a third of a mistake is more than these images can resolve.
        within = trials[self.blurred_mistakes(trials, blur) <= max(share * total - self.lost, 1 / 3)]
        spare = min(max(allowed(share, total), self.lost), total - 1)
        if self.clean:
            counted = self.scores[total - 1 - spare] + 1e-6
            return float(min(max(_score(within.min(initial=trials[-1])), counted), 1))
        counted = self.scores[spare] if self.scores[spare] > NOTHING else 1
        return float(min(_score(within.max(initial=trials[0])), counted))


def fit_scores(
    defective: Sequence[float] | np.ndarray, clean: Sequence[float] | np.ndarray, aim: Aim, weight: float | None = None
) -> Band:
    """The thresholds for at least one score of each side. `weight` replaces `aim.escape_weight`."""
    bad, good = Side(defective, clean=False), Side(clean, clean=True)
    distance, places = abs(bad.middle - good.middle), np.concatenate([bad.places, good.places])
    trials = np.linspace(places.min() - 0.1, places.max() + 0.1, TRIALS)
    least = LEAST_BLUR * max(bad.blur(distance), good.blur(distance))
    escapes, overkills = (side.blurred_mistakes(trials, max(side.blur(distance), least)) for side in (bad, good))
    costs = (weight or aim.escape_weight(len(defective), len(clean))) * escapes + overkills
    cheapest = _score(trials[costs.argmin()])
    highest = None if aim.max_escape is None else bad.limit(aim.max_escape, distance)
    lowest = None if aim.max_overkill is None else good.limit(aim.max_overkill, distance)
    if highest is not None and lowest is not None:
        if highest < lowest:
            return Band(lowest, highest)
        # Both limits hold anywhere between the two. A gap in which no score lies is a doubt, and becomes the band.
        fail, review = min(highest, bad.limit(0, distance)), max(lowest, good.limit(0, distance))
        if review < fail:
            return Band(fail, review)
        cheapest = min(max(cheapest, lowest), highest)
    # One limit is used up only as far as that spares mistakes of the other kind.
    elif highest is not None and (cheapest > highest or good.mistakes(highest) < good.mistakes(cheapest)):
        cheapest = highest
    elif lowest is not None and (cheapest < lowest or bad.mistakes(lowest) < bad.mistakes(cheapest)):
        cheapest = lowest
    return Band(cheapest, cheapest)
