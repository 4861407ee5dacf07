"""Fitting each class's threshold to an aim, and saying what the data could not settle."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tfdefect.artifacts.description import Spec, Thresholds
from tfdefect.evaluation.calibration.by_class import fit_rows
from tfdefect.evaluation.calibration.search import NOTHING, Aim, Side, allowed, fit_scores
from tfdefect.evaluation.calibration.strengths import (
    Rows,
    defect_rows,
    image_rows,
    per_class,
    rules_in_force,
    tolerated,
    within_specification,
)
from tfdefect.evaluation.calibration.tail import threshold_for_overkill
from tfdefect.evaluation.metrics.rates import by_part, counted, too_few
from tfdefect.evaluation.observation import Observation
from tfdefect.inspection import Rules
from tfdefect.tasks import TASKS

USUAL_OVERKILL = 0.02
"""The aim of a model that learns from good parts alone, until there are defective ones."""
MOST_CLEAN_SCORES = 200
CANNOT_PASS = (
    "This classifier saw no clean image, so it names the defect and cannot pass a part; overkill is unknown. "
    "Train it with clean images to get verdicts."
)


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
    aim, rules = Aim(max_escape, max_overkill, escape_cost), rules_in_force(spec, rules)
    trusted = [each for each in observations if each.trusted]
    used = [each for each in trusted if not within_specification(each.sample, rules)]
    rows = image_rows(used, spec.classes, rules)
    if not TASKS[spec.task].names_classes and not rows.defective.any() and max_overkill is None:
        stored = spec.thresholds.max_overkill
        aim = replace(aim, max_overkill=USUAL_OVERKILL if stored is None else stored)
    if spec.knows_clean:
        fail, review, notes = _fit(used, rows, spec, aim, rules)
        notes += _sample_notes(used, aim) + _outcome_notes(rows, fail, review, aim)
    else:
        fail = review = np.zeros(len(spec.classes))
        notes = [CANNOT_PASS]
    if lost := len(observations) - len(trusted):
        notes.append(f"The fit left out {counted(lost, 'image')}: unreadable, or unlike the training images.")
    if accepted := len(trusted) - len(used):
        notes.append(f"The fit left out {counted(accepted, 'image')} whose labelled defects the rules tolerate.")
    clean = [each.result.findings.score for each in used if each.result.findings and not each.defective]
    return Thresholds(
        fail=dict(zip(spec.classes, fail.tolist(), strict=True)),
        review={label: float(low) for label, low, high in zip(spec.classes, review, fail, strict=True) if low < high},
        max_escape=aim.max_escape,
        max_overkill=aim.max_overkill,
        escape_cost=escape_cost,
        notes=notes,
        fitted_on=sorted({each.sample.digest for each in observations}),
        clean_scores=evenly_ranked(clean) or spec.thresholds.clean_scores,
    )


def evenly_ranked(scores: Sequence[float] | np.ndarray) -> list[float]:
    """Scores as `Thresholds.clean_scores` keeps them."""
    ranks = np.linspace(0, len(scores) - 1, min(len(scores), MOST_CLEAN_SCORES)).round().astype(int)
    return [float(f"{score:.6g}") for score in np.sort(scores)[ranks]]


def _fit(
    used: list[Observation], rows: Rows, spec: Spec, aim: Aim, rules: Rules
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    task, (fail, review), strongest = TASKS[spec.task], per_class(spec), rows.held.max(1)
    bad, good = strongest[rows.defective], strongest[~rows.defective]
    unseen = _class_notes(rows, spec.classes) if task.names_classes else []
    if not task.names_classes and aim.max_overkill is not None and aim.max_escape is None and len(good):
        # Where the rules leave a part nothing to fail by, it is among the most ordinary.
        found = good[good > NOTHING]
        fail[:] = threshold_for_overkill(good.clip(found.min()), aim.max_overkill) if len(found) else fail
        return fail, fail, ["There are no defective images, so escapes are not measured."] * (not len(bad))
    if len(bad) and len(good):
        return *fit_rows(rows, aim), unseen
    if not len(bad):
        if aim.max_overkill is not None and rows.overkills(fail) > allowed(aim.max_overkill, len(good)):
            fail = np.maximum(fail, Side(good, clean=True).limit(aim.max_overkill))
        note = "There are no defective images, so the thresholds could not be calibrated and escapes are unknown."
        return fail, review if spec.thresholds.review else fail, [note]
    notes = ["There are no clean images, so overkill is unknown and the thresholds could not be calibrated."]
    if fits_per_defect(spec):
        fail = _fit_defects(used, spec.classes, aim.escape_cost, rules)
        notes = [
            "There are no clean images, so the thresholds were fitted per defect and overkill is unknown.",
            *unseen,
        ]
    if aim.max_escape is not None and rows.escapes(fail) > allowed(aim.max_escape, len(bad)):
        fail = np.minimum(fail, Side(bad, clean=False).limit(aim.max_escape))
    return fail, fail, notes


def fits_per_defect(spec: Spec) -> bool:
    """Whether, without clean images, false detections can stand in for them."""
    return "box" in TASKS[spec.task].shapes and TASKS[spec.task].names_classes


def _fit_defects(used: list[Observation], classes: list[str], escape_cost: float, rules: Rules) -> np.ndarray:
    """Weigh missed defects against false detections."""
    rows = defect_rows(used, classes, rules)
    kept = np.ones(len(rows.scores), bool)
    kept[rows.defective] = [not accepted for each in used for accepted in tolerated(each.sample, rules)]
    if rows.defective.all():
        return np.full(len(classes), fit_scores(rows.scores[kept].max(1), [NOTHING], Aim(), escape_cost).fail)
    return fit_rows(Rows(*(field[kept] for field in rows)), Aim(), escape_cost)[0]


def _class_notes(rows: Rows, classes: list[str]) -> list[str]:
    unseen = [classes[index] for index in np.flatnonzero(~rows.truth.any(0))]
    if not unseen:
        return []
    return [f"No image shows {', '.join(unseen)}, which could not be calibrated and took the shared threshold."]


def _sample_notes(used: list[Observation], aim: Aim) -> list[str]:
    unit = "part" if any(each.sample.part for each in used) else "image"
    bad, good = (
        len(by_part((each.sample.part, False) for each in used if each.defective == side)) for side in (True, False)
    )
    escapes = too_few(bad, aim.max_escape, f"defective {unit}", "escapes")
    return escapes + too_few(good, aim.max_overkill, f"clean {unit}", "overkill")


def _outcome_notes(rows: Rows, fail: np.ndarray, review: np.ndarray, aim: Aim) -> list[str]:
    bad, good = int(rows.defective.sum()), int((~rows.defective).sum())
    escapes, overkills = rows.escapes(review), rows.overkills(fail)
    notes = []
    if aim.max_escape is not None and escapes > allowed(aim.max_escape, bad):
        notes.append(
            f"The escape limit is not met by any threshold: in {escapes} of {counted(bad, 'defective image')} the "
            "model finds no defect that would reject the part."
        )
    if aim.max_overkill is not None and overkills > allowed(aim.max_overkill, good):
        notes.append(
            f"The overkill limit is not met on these images: {overkills} of {counted(good, 'clean image')} still "
            "fail. Check that they are clean."
        )
    elif overkills > good / 2:
        notes.append(
            f"These thresholds reject {overkills} of {counted(good, 'clean image')}: the model does not separate "
            "clean from defective well enough for this aim. Train it longer, or calibrate with --max-overkill."
        )
    if aim.max_escape is not None and aim.max_overkill is not None and bad and good and not (review < fail).any():
        notes.append("One set of thresholds serves both limits, so there is no review band.")
    return notes
