"""For each image or defect and each class, the highest threshold at which it would be rejected."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfdefect.evaluation.observation import Observation
from tfdefect.evaluation.overlap import same_place
from tfdefect.evaluation.threshold_search import NOTHING


class Rows(NamedTuple):
    scores: np.ndarray
    """[N, K]"""
    truth: np.ndarray
    """[N, K]: the classes that each row really has."""
    defective: np.ndarray
    """[N]: true also for a class that the model does not know."""


def image_rows(observations: Sequence[Observation], classes: list[str], rules: Any = None) -> Rows:
    scores = np.full((len(observations), len(classes)), NOTHING)
    for row, observation in zip(scores, observations, strict=True):
        strongest = {defect.label: defect.score for defect in reversed(observation.candidates)}
        row[:] = [strongest.get(label, NOTHING) for label in classes]
    labels = [observation.sample.labels for observation in observations]
    truth = np.array([[label in own for label in classes] for own in labels], bool).reshape(scores.shape)
    return Rows(scores, truth, np.array([each.defective for each in observations], bool))


def defect_rows(observations: Sequence[Observation], classes: list[str]) -> Rows:
    """A row for each labelled defect, with the candidates that lie on it, and one for each candidate on none."""
    scores, labels = [np.empty((0, len(classes)))], []
    for observation in observations:
        found, truth = observation.candidates, observation.sample.defects
        own = np.full((len(found), len(classes)), NOTHING)
        own[range(len(found)), [classes.index(each.label) for each in found]] = [each.score for each in found]
        lies_on = same_place(found, truth)
        false = own[~lies_on.any(1)]
        scores += [own[column].max(0, initial=NOTHING, keepdims=True) for column in lies_on.T] + [false]
        labels += [each.label for each in truth] + [""] * len(false)
    names = np.array(labels, object)
    return Rows(np.concatenate(scores), names[:, None] == np.array(classes, object), names != "")
