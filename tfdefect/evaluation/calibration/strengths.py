"""For each image or defect and each class, the highest threshold at which it would be rejected."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.sample import Sample
from tfdefect.evaluation.calibration.search import CERTAIN, NOTHING
from tfdefect.evaluation.metrics.overlap import same_place
from tfdefect.evaluation.observation import Observation
from tfdefect.inspection import Rules
from tfdefect.inspection.rules.breaches import breaches, by_class, counts
from tfdefect.inspection.rules.rule_file import ClassRule, parse_rules


class Rows(NamedTuple):
    scores: np.ndarray
    """[N, K]"""
    truth: np.ndarray
    """[N, K]: the classes that each row really has."""
    defective: np.ndarray
    """[N]: true also for a class that the model does not know."""
    held: np.ndarray
    """[N, K]: like `scores`, for sending the row to review at least. Fits go by these, since that stops a part too."""

    def escapes(self, review: np.ndarray) -> int:
        return int((self.held[self.defective] < review).all(1).sum())

    def overkills(self, fail: np.ndarray) -> int:
        return int((self.scores[~self.defective] >= fail).any(1).sum())


def rules_in_force(spec: Spec, rules: Rules | None) -> Rules:
    return parse_rules(spec.rules or {}, "The model's stored rules") if rules is None else rules


def per_class(spec: Spec) -> tuple[np.ndarray, np.ndarray]:
    """The fail and the review threshold of each class. They are equal where there is no band."""
    fail = np.array([spec.thresholds.fail[label] for label in spec.classes], float)
    return fail, np.minimum(fail, [spec.thresholds.review.get(label, 1) for label in spec.classes])


def tolerated(sample: Sample, rules: Rules) -> list[bool]:
    """For each labelled defect, whether the rules accept it. A label too poor to measure or count is not accepted."""
    try:
        if rules.regions:
            rules.regions.check_size(sample.width, sample.height)
    except TfdefectError:
        return [False] * len(sample.defects)
    refused: set[int] = set()
    for label, defects in by_class(sample.defects).items():
        rule = rules.of(label)
        found = list(breaches(defects, rule, rules))
        uncounted = rule.max_count is not None and not all(defect.box for defect in defects)
        if uncounted or any(breach.kind == "count" for breach in found):
            refused.update(id(defect) for defect in defects if counts(defect, rule, rules))
        refused.update(id(breach.defect) for breach in found)
    return [id(defect) not in refused for defect in sample.defects]


def within_specification(sample: Sample, rules: Rules) -> bool:
    """Whether an image has labelled defects, and the rules accept them all. Passing it is then no escape."""
    return bool(sample.defects) and all(tolerated(sample, rules))


def image_rows(observations: Sequence[Observation], classes: list[str], rules: Rules) -> Rows:
    scores, held = np.full((2, len(observations), len(classes)), NOTHING)
    for row, observation in enumerate(observations):
        if findings := observation.result.findings:
            candidates = by_class(findings.defects)
            for column, label in enumerate(classes):
                own = _strengths(candidates.get(label, []), findings.cut_off, rules.of(label), rules)
                scores[row, column], held[row, column] = own
    labels = [observation.sample.labels for observation in observations]
    truth = np.array([[label in own for label in classes] for own in labels], bool).reshape(scores.shape)
    return Rows(scores, truth, np.array([each.defective for each in observations], bool), held)


def _strengths(defects: list[Defect], cut_off: float, rule: ClassRule, rules: Rules) -> tuple[float, float]:
    """The highest thresholds at which one class fails the part, and at which it keeps it from passing."""
    held = _strength(cut_off, rule) if cut_off else NOTHING
    for breach in breaches(defects, rule, rules):
        held = max(held, strength := _strength(breach.defect.score, rule))
        if breach.kind != "unmeasured":
            return strength, held
    return NOTHING, held


def defect_rows(observations: Sequence[Observation], classes: list[str], rules: Rules) -> Rows:
    """A row for each labelled defect, in order, with the candidates that lie on it; then one for each on none."""
    labelled, false = [np.empty((0, len(classes)))], [np.empty((0, len(classes)))]
    column_of = {label: column for column, label in enumerate(classes)}
    for observation in observations:
        found = [defect for defect in observation.candidates if counts(defect, rules.of(defect.label), rules)]
        own = np.full((len(found), len(classes)), NOTHING)
        strengths = [_strength(each.score, rules.of(each.label)) for each in found]
        own[range(len(found)), [column_of[each.label] for each in found]] = strengths
        lies_on = same_place(found, observation.sample.defects)
        labelled += [own[column].max(0, initial=NOTHING, keepdims=True) for column in lies_on.T]
        false.append(own[~lies_on.any(1)])
    scores = np.concatenate(labelled + false)
    columns = [column_of.get(defect.label, -1) for each in observations for defect in each.sample.defects]
    truth = np.zeros(scores.shape, bool)
    truth[: len(columns)] = np.array(columns, int)[:, None] == np.arange(len(classes))
    return Rows(scores, truth, np.arange(len(scores)) < len(columns), scores)


def _strength(score: float, rule: ClassRule) -> float:
    """The score itself, unless a rule takes the place of the threshold."""
    if score < rule.threshold(0.0):
        return NOTHING
    return score if rule.min_score is None else CERTAIN
