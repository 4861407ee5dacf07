"""The images that a reader should look at: the inspector's mistakes, and the likeliest mistakes in the labels."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfdefect.core.defects import Box, Defect
from tfdefect.evaluation.metrics.confusion import class_probabilities, named_class
from tfdefect.evaluation.metrics.overlap import area, same_place
from tfdefect.evaluation.observation import Observation

MOST_SUSPECTS = 24
LEAST_SUSPICION = 0.5


@dataclass(frozen=True, slots=True)
class Case:
    observation: Observation
    remark: str
    focus: Box | None
    """Where to zoom in."""
    shown: Sequence[Defect]
    """The candidates to draw."""


def escapes(observations: Sequence[Observation]) -> list[Case]:
    """The lowest scores first, each with the candidate that came nearest to catching it."""
    cases = []
    for each in sorted(observations, key=_score):
        if each.defective and each.result.verdict == "pass":
            near = same_place(each.candidates, each.sample.defects).any(1)
            shown = [each.candidates[index] for index in np.flatnonzero(near)[:1]]
            remark = f"Found as {shown[0].label}, score {shown[0].score:.3g}" if shown else "Not found"
            remark += ", but within the rules" * any(one in each.result.defects for one in shown)
            cases.append(Case(each, remark, max(each.sample.defects, key=area).box, shown or each.result.defects))
    return cases


def overkills(observations: Sequence[Observation]) -> list[Case]:
    return [
        with_reasons(each)
        for each in sorted(observations, key=_score, reverse=True)
        if not each.defective and each.result.verdict == "fail"
    ]


def tolerated(observations: Sequence[Observation]) -> list[Case]:
    """Of good parts, those with labelled defects; the ones that were stopped come first."""
    ordered = sorted(observations, key=lambda each: each.result.verdict == "pass")
    return [with_reasons(each) for each in ordered if each.defective]


def with_verdict(observations: Sequence[Observation], verdict: str) -> list[Case]:
    return [with_reasons(each) for each in observations if each.result.verdict == verdict]


def suspects(observations: Sequence[Observation], names_classes: bool = True) -> list[Case]:
    """Where the model most confidently contradicts the labels."""
    disputes = (dispute for each in observations if each.trusted and (dispute := _dispute(each, names_classes)))
    strongest = heapq.nlargest(MOST_SUSPECTS, disputes, key=lambda dispute: dispute[0])
    return [case for suspicion, case in strongest if suspicion >= LEAST_SUSPICION]


def _score(observation: Observation) -> float:
    return observation.result.findings.score if observation.result.findings else 0.0


def with_reasons(observation: Observation) -> Case:
    found = observation.result.defects
    focus = next((each.box for each in (*found, *observation.sample.defects)), None)
    return Case(observation, "; ".join(observation.result.reasons), focus, found)


def _dispute(observation: Observation, names_classes: bool) -> tuple[float, Case] | None:
    """How sure the model is of its strongest disagreement with an image's labels."""
    truth = observation.sample.defects
    largest = max(truth, key=area).box if truth else None
    if probabilities := class_probabilities(observation):
        named = named_class(observation)
        if named in observation.sample.labels or not (named or truth):
            return None
        remark = f"Looks {f'like {named}' if named else 'clean'}, score {probabilities[named]:.3g}"
        return probabilities[named], Case(observation, remark, largest, ())
    found = [defect for defect in observation.result.known if defect.score >= LEAST_SUSPICION]
    for defect, lies_on in zip(found, same_place(found, truth), strict=True):
        under = {label.label for label, touched in zip(truth, lies_on, strict=True) if touched}
        # Without boxes in the labels, nothing tells whether an unnamed region lies on a defect.
        if defect.label not in under if names_classes else not (under or (truth and largest is None)):
            how = f"labelled {', '.join(sorted(under))}" if under else "not labelled"
            looks = f"like {defect.label}" if names_classes else "unusual"
            remark = f"Looks {looks}, score {defect.score:.3g}, but is {how}"
            return defect.score, Case(observation, remark, defect.box, [defect])
    if truth and observation.result.verdict == "pass":
        remark = f"Looks clean, with a defect score of {_score(observation):.3g}"
        return 1 - _score(observation), Case(observation, remark, largest, ())
    return None
