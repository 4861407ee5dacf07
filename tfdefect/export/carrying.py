"""Carrying thresholds from one network's scores to those of its copy at another precision.

Fitting them anew would let one validation image move them far, since distant thresholds can cost about the same.
"""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from tfdefect.artifacts.description import Spec
from tfdefect.evaluation import Observation

GROUP, MOST_GROUPS, LEAST_PAIRS = 8, 20, 3
LEAST_SHIFT = 0.001


def score_map(pairs: Sequence[tuple[float, float]]) -> Callable[[float], float]:
    """A rising line from 0 to 1 through pairs of an old and a new score.

    Images of like scores form a group. It bends the line by its median shift, and only if three quarters shift one way.
    """
    olds, shifts = [0.0], [0.0]
    if len(pairs) >= LEAST_PAIRS:
        for group in np.array_split(np.array(sorted(pairs)), np.clip(len(pairs) // GROUP, 1, MOST_GROUPS)):
            low, shift, high = np.quantile(group[:, 1] - group[:, 0], [0.25, 0.5, 0.75])
            if olds[-1] < (old := float(np.median(group[:, 0]))) < 1:
                olds.append(old)
                shifts.append(shift if low * high > 0 and abs(shift) >= LEAST_SHIFT else 0.0)
    news = np.maximum.accumulate(np.add(olds, shifts).clip(0, 1))

    def carry(score: float) -> float:
        new = float(np.interp(score, [*olds, 1], [*news, 1]))
        return new if abs(new - score) > 1e-9 else score

    return carry


def carried(spec: Spec, old: Sequence[Observation], new: Sequence[Observation]) -> Spec:
    """`spec`, whose thresholds suit the scores of `old`, for the scores of `new` on the same images."""
    both = [(a.result.findings, b.result.findings) for a, b in zip(old, new, strict=True)]
    pairs = [(a, b) for a, b in both if a and b]
    carry, given = score_map([(a.score, b.score) for a, b in pairs]), spec.thresholds
    carry_guard = score_map([(a.unknown[0].score, b.unknown[0].score) for a, b in pairs if a.unknown and b.unknown])
    thresholds = replace(
        given,
        fail={label: carry(score) for label, score in given.fail.items()},
        review={label: carry(score) for label, score in given.review.items()},
        clean_scores=[carry(score) for score in given.clean_scores],
    )
    moved = spec if thresholds == given else spec.with_thresholds(thresholds)
    return replace(moved, guard=spec.guard and carry_guard(spec.guard))
