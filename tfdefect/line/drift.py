"""Whether good parts still score as they did at calibration."""

import math
from collections.abc import Sequence

import numpy as np

WINDOW, LEAST_PARTS, LEAST_BASELINE = 100, 30, 5
LEAST_DISTANCE = 0.3
"""Of two distributions, the largest gap between their shares below any score. A smaller one is not worth an alarm."""
CRITICAL = 1.95
"""Kolmogorov and Smirnov's coefficient for a chance of 1 in 1,000."""


def shift(scores: Sequence[float], baseline: Sequence[float], threshold: float) -> str | None:
    """ "higher" or "lower", if the scores have moved further than chance allows.

    Scores that differ by less than a hundredth of the threshold count as equal, so that neither rounding nor a move
    from 0.0001 to 0.0002 is an alarm.
    """
    now, then, slack = np.sort(scores), np.sort(baseline), max(threshold / 100, 1e-6)

    def lead(low: np.ndarray, high: np.ndarray) -> float:
        below = np.searchsorted(high, low + slack, "right") / len(high)
        return float((np.searchsorted(low, low, "right") / len(low) - below).max())

    distance, direction = max((lead(then, now), "higher"), (lead(now, then), "lower"))
    return direction if distance >= max(LEAST_DISTANCE, CRITICAL * math.sqrt(1 / len(now) + 1 / len(then))) else None
