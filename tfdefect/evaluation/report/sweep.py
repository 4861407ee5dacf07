"""What the verdicts would be if every threshold moved together: the report's histograms and slider."""

import math
from typing import Any

import numpy as np

from tfdefect.evaluation.calibration.search import CERTAIN, NOTHING, logit, sigmoid
from tfdefect.evaluation.calibration.strengths import per_class
from tfdefect.evaluation.metrics.verdicts import STOPPED, Outcomes
from tfdefect.evaluation.text import threshold_text
from tfdefect.inspection import Result

STEP = 0.1
"""Of the slider, in logits."""
STEPS_IN_BAR = 4


def sweep(outcomes: Outcomes) -> dict[str, Any]:
    """Counts at each position of the slider, so that the page's size does not depend on the number of images.

    Classes share one axis: each is shifted, in logits, until its threshold lies on the median one.
    """
    fail, review = per_class(outcomes.spec)
    reach = max(7, math.ceil(np.abs(logit(fail[fail > 0])).max(initial=0)) + 1)
    origins = np.maximum(logit(fail), -reach)
    middle = float(np.median(origins))
    below, above = (math.ceil(span / STEP / STEPS_IN_BAR) * STEPS_IN_BAR for span in (reach + middle, reach - middle))
    shifts = np.arange(-below, above + 1) * STEP

    verdicts = np.array([each.result.verdict for each in outcomes.observations], str)
    trusted = np.array([each.trusted for each in outcomes.observations], bool)
    to_fail = _margins(outcomes.images.scores, fail, reach)
    to_review = _margins(outcomes.images.held, review, reach)
    # A review that no score explains, such as the camera check's, stays wherever the slider is.
    to_review[(verdicts == "review") & (~trusted | (to_review < 0))] = np.inf
    # So does the guard, which has a threshold of its own.
    to_review[[_guarded(each.result) for each in outcomes.observations]] = np.inf
    to_fail[np.array([each.result.guard_only for each in outcomes.observations], bool) & (verdicts == "fail")] = np.inf
    to_review = np.maximum(to_review, to_fail)
    if not outcomes.spec.knows_clean:  # such a classifier never passes a part
        to_review[:] = np.inf
    counts, bars = {}, {}
    for side in outcomes.tallies:
        members = (outcomes.sides == side) & (verdicts != "error")
        failed, held = _reaching(to_fail[members & trusted], shifts), _reaching(to_review[members], shifts)
        counts[side] = {"of": int(members.sum()), "fail": failed.tolist(), "pass": (members.sum() - held).tolist()}
        inside = to_fail[members & trusted].clip(shifts[0], shifts[-1])
        bars[side] = np.histogram(inside, shifts[::STEPS_IN_BAR])[0].tolist()
    defects = None
    if rows := outcomes.defects:
        true, false = rows.scores[rows.defective], rows.scores[~rows.defective]
        defects = {
            "of": sum(each.verdict != "error" for each in outcomes.labelled),
            "missed": (len(true) - _reaching(_margins(true, review, reach), shifts)).tolist(),
            "false": _reaching(_margins(false, fail, reach), shifts).tolist(),
        }
    moved = np.where(shifts[:, None] == 0, fail, sigmoid(origins + shifts[:, None]))
    ticks = [0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999]
    return {
        "start": below,
        "last": below + above,
        **counts,
        "defects": defects,
        "bars": bars,
        "ticks": [(tick, float((logit(tick) - middle - shifts[0]) / np.ptp(shifts))) for tick in ticks],
        "shared": len(set(fail)) == 1,
        "classes": outcomes.spec.classes,
        "thresholds": [[threshold_text(value) for value in row] for row in moved.tolist()],
    }


def _guarded(result: Result) -> bool:
    return any(effect in STOPPED for effect in result.effects[len(result.known) :])


def _margins(scores: np.ndarray, thresholds: np.ndarray, reach: float) -> np.ndarray:
    """How far each row is past its nearest threshold, in logits; at least 0 exactly when it reaches one."""
    margins = logit(scores) - np.maximum(logit(thresholds), -reach)
    margins = np.where(scores >= thresholds, margins.clip(min=0), margins.clip(max=-1e-9))
    return np.select([scores == NOTHING, scores == CERTAIN], [-np.inf, np.inf], margins).max(1)


def _reaching(margins: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    return len(margins) - np.searchsorted(np.sort(margins), shifts)
