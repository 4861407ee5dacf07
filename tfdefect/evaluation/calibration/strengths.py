"""For each image or defect and each class, the highest threshold at which it would be rejected."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect
from tfdefect.evaluation.calibration.search import CERTAIN, NOTHING
from tfdefect.evaluation.metrics.overlap import same_place
from tfdefect.evaluation.observation import Observation
from tfdefect.inspection import Rules, able_to_fail
from tfdefect.inspection.rules.judge import counts
from tfdefect.inspection.rules.rule_file import parse_rules


class Rows(NamedTuple):
    scores: np.ndarray
    """[N, K]"""
    truth: np.ndarray
    """[N, K]: the classes that each row really has."""
    defective: np.ndarray
    """[N]: true also for a class that the model does not know."""


def rules_in_force(spec: Spec, rules: Rules | None) -> Rules:
    return parse_rules(spec.rules or {}, "The model's stored rules") if rules is None else rules


def per_class(spec: Spec) -> tuple[np.ndarray, np.ndarray]:
    """The fail and the review threshold of each class. They are equal where there is no band."""
    fail = np.array([spec.thresholds.fail[label] for label in spec.classes], float)
    return fail, np.minimum(fail, [spec.thresholds.review.get(label, 1) for label in spec.classes])


def image_rows(observations: Sequence[Observation], classes: list[str], rules: Rules) -> Rows:
    scores = np.full((len(observations), len(classes)), NOTHING)
    for row, observation in zip(scores, observations, strict=True):
        if findings := observation.result.findings:
            able = able_to_fail(findings, rules if rules.classes or rules.regions else None)
            strongest = {defect.label: defect for defect in reversed(able)}
            row[:] = [_strength(strongest[label], rules) if label in strongest else NOTHING for label in classes]
    labels = [observation.sample.labels for observation in observations]
    truth = np.array([[label in own for label in classes] for own in labels], bool).reshape(scores.shape)
    return Rows(scores, truth, np.array([each.defective for each in observations], bool))


def defect_rows(observations: Sequence[Observation], classes: list[str], rules: Rules) -> Rows:
    """A row for each labelled defect, in order, with the candidates that lie on it; then one for each on none."""
    labelled, false = [np.empty((0, len(classes)))], [np.empty((0, len(classes)))]
    column_of = {label: column for column, label in enumerate(classes)}
    for observation in observations:
        found = [defect for defect in observation.candidates if counts(defect, rules)]
        own = np.full((len(found), len(classes)), NOTHING)
        own[range(len(found)), [column_of[each.label] for each in found]] = [_strength(each, rules) for each in found]
        lies_on = same_place(found, observation.sample.defects)
        labelled += [own[column].max(0, initial=NOTHING, keepdims=True) for column in lies_on.T]
        false.append(own[~lies_on.any(1)])
    scores = np.concatenate(labelled + false)
    columns = [column_of.get(defect.label, -1) for each in observations for defect in each.sample.defects]
    truth = np.zeros(scores.shape, bool)
    truth[: len(columns)] = np.array(columns, int)[:, None] == np.arange(len(classes))
    return Rows(scores, truth, np.arange(len(scores)) < len(columns))


def _strength(defect: Defect, rules: Rules) -> float:
    rule = rules.classes.get(defect.label)
    if rule is None or rule.min_score is None:
        return defect.score
    return CERTAIN if defect.score >= rule.min_score else NOTHING
