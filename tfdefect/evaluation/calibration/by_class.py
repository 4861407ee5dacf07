"""Thresholds for several classes: one for all, which a class leaves only on strong evidence."""

import numpy as np

from tfdefect.evaluation.calibration.search import CERTAIN, Aim, fit_scores
from tfdefect.evaluation.calibration.strengths import Rows

LEAST_EXAMPLES = 5
LEAST_EVIDENCE = 2.0
"""What a class's own threshold saves, in standard errors: four rows mended, if it spoils none."""


def fit_rows(rows: Rows, aim: Aim, weight: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The fail and the review thresholds, [K] each. A row is rejected if any class reaches its own."""
    scores, defective = rows.held, rows.defective
    weight = weight or aim.escape_weight(defective.sum(), (~defective).sum())

    def fit(strongest: np.ndarray) -> tuple[float, float]:
        return fit_scores(strongest[defective], strongest[~defective], aim, weight)

    fail, review = (np.full(scores.shape[1], each) for each in fit(scores.max(1)))
    if aim.max_escape is not None and aim.max_overkill is not None:
        return fail, review
    # A limit holds for every trial, so only the other side's mistakes have a price.
    price = np.where(defective, weight * (aim.max_escape is None), aim.max_overkill is None)
    for index in np.flatnonzero(rows.truth.sum(0) >= LEAST_EXAMPLES) if scores.shape[1] > 1 else ():
        own = scores[:, index]
        decided = np.delete(scores >= fail, index, axis=1).any(1)
        # A class must go on finding its own defects, and not lean on another that happens to fire there.
        decided &= ~(rows.truth[:, index] & (own >= fail[index]))
        trial = fail.copy()
        trial[index] = fit(np.where(decided, CERTAIN, own))[0]
        before, after = (price * ((scores >= each).any(1) != defective) for each in (fail, trial))
        saved = before - after
        if saved.any() and saved.sum() >= LEAST_EVIDENCE * np.linalg.norm(saved) - 1e-9:
            fail = trial
    return fail, fail
