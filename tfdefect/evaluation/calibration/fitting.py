"""Fitting each class's threshold to an aim, and saying what the data could not settle."""

import math
from collections.abc import Sequence

import numpy as np

from tfdefect.artifacts.description import Spec, Thresholds
from tfdefect.core.errors import TfdefectError
from tfdefect.evaluation.calibration.search import Aim, mistakes, search
from tfdefect.evaluation.calibration.strengths import Rows, defect_rows, image_rows, per_class, rules_in_force
from tfdefect.evaluation.metrics.rates import counted, too_few
from tfdefect.evaluation.observation import Observation
from tfdefect.inspection import Rules

PAST_LIMIT = 10**12
"""The cost of each mistake beyond a limit: more than any number of others."""
BAND_LEAN = 1000.0
"""Pushes the two edges of a review band to opposite ends of a gap between the scores."""
CANNOT_PASS = (
    "This classifier saw no clean image, so it names the defect and cannot pass a part; overkill is unknown. "
    "Train it with clean images to get verdicts."
)


def check_aim(max_escape: float | None, max_overkill: float | None, escape_cost: float) -> None:
    for name, limit in (("max_escape", max_escape), ("max_overkill", max_overkill)):
        if limit is not None and not 0 <= limit < 1:
            raise TfdefectError(f"{name} must be at least 0 and under 1 (0.01 means 1%), but is {limit}.")
    if not 0 < escape_cost < math.inf:
        raise TfdefectError(f"The escape cost must be a positive number, but is {escape_cost}.")


def fit_thresholds(
    observations: Sequence[Observation],
    spec: Spec,
    max_escape: float | None = None,
    max_overkill: float | None = None,
    escape_cost: float = 5.0,
    rules: Rules | None = None,
) -> Thresholds:
    """Minimise `escape_cost` × escapes + overkills, or meet one limit, or meet both with a review band between.

    Whatever the images cannot settle keeps its value from `spec`, and is named in the notes.
    """
    check_aim(max_escape, max_overkill, escape_cost)
    inspected, rules = [each for each in observations if each.trusted], rules_in_force(spec, rules)
    rows = image_rows(inspected, spec.classes, rules)
    fail, review = per_class(spec)
    cheapest = Aim(lambda escapes, overkills: escape_cost * escapes + overkills, escape_cost, min(escape_cost, 1))
    if not spec.knows_clean:
        fail = review = np.zeros_like(fail)
        notes = [CANNOT_PASS]
    elif not rows.defective.any():
        fail = _move_to_limit(fail, rows, max_overkill)
        review = review if spec.thresholds.review else fail
        notes = ["There are no defective images, so the thresholds could not be calibrated and escapes are unknown."]
    elif rows.defective.all():
        notes = ["There are no clean images, so overkill is unknown and the thresholds could not be calibrated."]
        if spec.task != "classify":
            fail = search(*defect_rows(inspected, spec.classes, rules)[:3], cheapest)
            notes = ["There are no clean images, so the thresholds were fitted per defect and overkill is unknown."]
            notes += _class_notes(rows, spec.classes)
        fail = review = _move_to_limit(fail, rows, max_escape)
    else:
        fail, review = _fit_images(rows, max_escape, max_overkill, cheapest)
        notes = _class_notes(rows, spec.classes)
    if spec.knows_clean:
        notes += _outcome_notes(rows, fail, review, max_escape, max_overkill)
    if lost := len(observations) - len(inspected):
        notes.append(f"The fit left out {counted(lost, 'image')}: unreadable, or unlike the training images.")
    return Thresholds(
        fail=dict(zip(spec.classes, fail.tolist(), strict=True)),
        review={label: float(low) for label, low, high in zip(spec.classes, review, fail, strict=True) if low < high},
        max_escape=max_escape,
        max_overkill=max_overkill,
        escape_cost=escape_cost,
        notes=notes,
        fitted_on=sorted({each.sample.digest for each in observations}),
    )


def _allowed(limit: float, images: int) -> int:
    return math.floor(limit * images + 1e-9)


def _fit_images(
    rows: Rows, max_escape: float | None, max_overkill: float | None, cheapest: Aim
) -> tuple[np.ndarray, np.ndarray]:
    """The fail and review thresholds, where there are both clean and defective images."""

    def within(limit: float, images: int, limited: np.ndarray, other: np.ndarray) -> np.ndarray:
        return PAST_LIMIT * np.maximum(limited - _allowed(limit, images), 0) + other * (images + 1) + limited

    bad, good = int(rows.defective.sum()), int((~rows.defective).sum())
    band = max_escape is not None and max_overkill is not None
    fits = []
    if max_overkill is not None:
        lean = 1 / BAND_LEAN if band else cheapest.lean
        fits.append(search(*rows[:3], Aim(lambda escapes, over: within(max_overkill, good, over, escapes), lean)))
    if max_escape is not None:
        lean = BAND_LEAN if band else cheapest.lean
        fits.append(search(*rows[:3], Aim(lambda escapes, over: within(max_escape, bad, escapes, over), lean)))
    fits = fits or [search(*rows[:3], cheapest)]
    return fits[0], np.min(fits, axis=0)


def _move_to_limit(thresholds: np.ndarray, rows: Rows, limit: float | None) -> np.ndarray:
    """With images of one side only, move the thresholds no further than the limit on that side's mistakes needs."""
    allowed = _allowed(limit or 0, len(rows.scores))
    if limit is None or mistakes(rows.scores, rows.defective, thresholds).sum() <= allowed:
        return thresholds

    def cost(escapes: np.ndarray, overkills: np.ndarray) -> np.ndarray:
        return PAST_LIMIT * np.maximum(escapes + overkills - allowed, 0) - escapes - overkills

    towards = np.minimum if rows.defective.any() else np.maximum
    return towards(thresholds, search(*rows[:3], Aim(cost, 1)))


def _class_notes(rows: Rows, classes: list[str]) -> list[str]:
    unseen = [classes[index] for index in np.flatnonzero(~rows.truth.any(0))]
    if not unseen:
        return []
    return [f"No image shows {', '.join(unseen)}, which could not be calibrated and took the shared threshold."]


def _outcome_notes(
    rows: Rows, fail: np.ndarray, review: np.ndarray, max_escape: float | None, max_overkill: float | None
) -> list[str]:
    bad, good = int(rows.defective.sum()), int((~rows.defective).sum())
    escapes = mistakes(rows.scores, rows.defective, review)[0]
    overkills = mistakes(rows.scores, rows.defective, fail)[1]
    notes = too_few(bad, max_escape, "defective", "escapes") + too_few(good, max_overkill, "clean", "overkill")
    if max_escape is not None and escapes > _allowed(max_escape, bad):
        notes.append(
            f"The escape limit is not met: {escapes} of {counted(bad, 'defective image')} pass at any threshold, "
            "since the model finds nothing in them that would reject the part."
        )
    if max_overkill is not None and overkills > _allowed(max_overkill, good):
        notes.append(f"The overkill limit is not met: {overkills} of {counted(good, 'clean image')} still fail.")
    elif overkills > good / 2:
        notes.append(
            f"These thresholds reject {overkills} of {counted(good, 'clean image')}: the model does not separate "
            "clean from defective well enough for this aim. Train it longer, or calibrate with --max-overkill."
        )
    if max_escape is not None and max_overkill is not None and bad and good and not (review < fail).any():
        notes.append("One set of thresholds serves both limits, so there is no review band.")
    return notes
