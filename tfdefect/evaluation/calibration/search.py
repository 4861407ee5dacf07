"""The search for thresholds, on plain arrays. A row is an image or a defect, and fails if any class reaches its own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

NOTHING = -1.0
"""The score of a class that was not found: it reaches no threshold."""
CERTAIN = 2.0
"""The score of a defect that a rule rejects whatever the thresholds are."""
MOST_FINALISTS = 200
LEAST_EVIDENCE = 3
"""A class leaves the shared threshold only if that puts this many rows right..."""
LEAST_EXAMPLES = 5
"""...and it has this many examples."""


@dataclass(frozen=True)
class Aim:
    cost: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """Of so many escapes and so many overkills."""
    lean: float
    """The weight of an escape against an overkill in placing the threshold within its gap."""
    slack: float = 0.0
    """How much cost may be given up for a wider margin."""


def logit(scores: np.ndarray | float) -> np.ndarray:
    clipped = np.clip(scores, 1e-6, 1 - 1e-6)
    return np.log(clipped / (1 - clipped))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-60, 60)))


def _warp(scores: np.ndarray) -> np.ndarray:
    """The scale on which gaps are measured: logits, drawn in at the ends, where 0.9999 says little more than 0.99."""
    return np.arcsinh(logit(scores))


def mistakes(scores: np.ndarray, defective: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The escapes and the overkills among rows [N, K]."""
    failed = (scores >= thresholds).any(1)
    return np.array([(defective & ~failed).sum(), (~defective & failed).sum()])


def search(scores: np.ndarray, truth: np.ndarray, defective: np.ndarray, aim: Aim) -> np.ndarray:
    """Thresholds [K] for scores [N, K], where `truth` [N, K] marks the classes that each row really has."""
    strongest = scores.max(1)
    thresholds = np.full(scores.shape[1], _best(strongest[defective], strongest[~defective], aim))
    for index in np.flatnonzero(truth.sum(0) >= LEAST_EXAMPLES):
        own = scores[:, index]
        decided = np.delete(scores >= thresholds, index, axis=1).any(1)
        # A class must go on finding its own defects, and not lean on another that happens to fire there.
        decided &= ~(truth[:, index] & (own >= thresholds[index]))
        trial = thresholds.copy()
        trial[index] = _best(own[defective & ~decided], own[~defective & ~decided], aim, (decided & ~defective).sum())
        before, after = mistakes(scores, defective, thresholds), mistakes(scores, defective, trial)
        if aim.cost(*after) < aim.cost(*before) and (before - after).max() >= LEAST_EVIDENCE:
            thresholds = trial
    return thresholds


def _best(bad: np.ndarray, good: np.ndarray, aim: Aim, other_overkills: int = 0) -> float:
    """The cheapest threshold; among near equals, the one that stays cheapest when each score is blurred a little."""
    bad, good = np.sort(bad), np.sort(good)
    blurred = [_warp(side[(side > NOTHING) & (side < CERTAIN)]) for side in (bad, good)]
    seen = np.concatenate(blurred)
    edges = np.unique([*seen, seen.min(initial=-1) - 1, seen.max(initial=1) + 1])
    # One trial well inside each gap between scores: a third of the way up if an escape costs five overkills.
    places = edges[:-1] + np.diff(edges) * np.clip(0.5 - 0.1 * np.log(aim.lean), 0.2, 0.8)
    trials = np.unique(sigmoid(np.sinh(places)).round(6))
    costs = aim.cost(np.searchsorted(bad, trials), len(good) - np.searchsorted(good, trials) + other_overkills)
    finalists = np.flatnonzero(costs <= costs.min() + aim.slack)
    finalists = finalists[:: len(finalists) // MOST_FINALISTS + 1]
    spread = np.mean([side.std() for side in blurred if len(side)] or [0])
    width = max(0.4 * spread * max(len(seen), 1) ** -0.2, 0.05)
    soft = [
        aim.lean * sigmoid((place - blurred[0]) / width).sum() + sigmoid((blurred[1] - place) / width).sum()
        for place in _warp(trials[finalists])
    ]
    return float(trials[finalists[np.argmin(costs[finalists] - costs.min() + soft)]])
