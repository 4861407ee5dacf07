"""Escapes and overkill at the deployed thresholds: per image, per class and per defect."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Literal, NamedTuple, get_args

import numpy as np
from msgspec import Struct

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect
from tfdefect.datasets.sample import Sample
from tfdefect.evaluation.calibration.strengths import (
    Rows,
    defect_rows,
    image_rows,
    per_class,
    tolerated,
    within_specification,
)
from tfdefect.evaluation.metrics.rates import Rate, rate
from tfdefect.evaluation.observation import Observation, all_classes, labelled_with
from tfdefect.inspection import Rules
from tfdefect.tasks import TASKS

VERDICTS = ("fail", "review", "pass", "error")
STOPPED = ("fail", "review")

Side = Literal["defective", "clean", "tolerated"]
"""What the labels make of an image. One that is `tolerated` has defects, all of which the rules allow."""


class Verdicts(Struct, frozen=True):
    escapes: Rate
    overkill: Rate
    stopped: Rate
    """Good parts, clean or tolerated, that fail or go to review."""
    review: int
    errors: int


class ClassVerdicts(Struct, frozen=True, omit_defaults=True):
    escapes: Rate
    overkill: Rate
    review: int
    errors: int
    missed: Rate | None = None
    """Of its labelled defects, where those are placed."""


class DefectVerdicts(Struct, frozen=True):
    missed: Rate
    false_detections: Rate
    review: int
    errors: int


class GuardVerdicts(Struct, frozen=True):
    """The parts that would have passed without the guard."""

    defective: Rate
    good: Rate


class Judged(NamedTuple):
    """A labelled defect. The verdict `pass` means that it was missed."""

    defect: Defect
    part: str
    verdict: str


class Outcomes:
    """What became of each image and, where both the model and the labels place defects, of each defect."""

    def __init__(self, observations: Sequence[Observation], spec: Spec, rules: Rules, fair: bool) -> None:
        self.observations, self.spec, self.rules, self.fair = observations, spec, rules, fair
        self.inspector = next((each.result.inspector for each in observations if each.result.inspector), "")
        self.sides = np.array([side_of(each.sample, rules) for each in observations], str)
        self.bad, self.good = self._members("defective"), self._members("clean", "tolerated")
        self.tallies = {side: _tally(each.result.verdict for each in self._members(side)) for side in get_args(Side)}
        self.images = image_rows(observations, spec.classes, rules)
        self.defects: Rows | None = None  # from the images whose verdict the scores decided
        self.labelled: list[Judged] = []
        self._false: list[str] = []  # the part of each detection that lies on no label
        if TASKS[spec.task].shapes and (placed := labelled_with(observations, "box")):
            self.defects = Rows(*map(np.concatenate, zip(*map(self._judge_defects, placed), strict=True)))

    def per_image(self) -> Verdicts:
        whole = _tally(each.result.verdict for each in self.observations)
        escapes, stopped = self._share(self.bad, "pass"), self._share(self.good, *STOPPED)
        return Verdicts(escapes, self._share(self._members("clean"), "fail"), stopped, whole["review"], whole["error"])

    def per_class(self) -> dict[str, ClassVerdicts]:
        """A class's escapes are among the images that show it; its overkill is the clean images that it fails."""
        named = self.spec.classes if TASKS[self.spec.task].names_classes else []
        rows = zip(self.observations, self.sides, self.images.scores >= per_class(self.spec)[0], strict=True)
        clean = [(each, reached) for each, side, reached in rows if side == "clean" and each.inspected]
        overkills = {
            label: [(each.sample.part, each.result.verdict == "fail" and reached[column]) for each, reached in clean]
            for column, label in enumerate(named)
        }
        figures = {}
        for label in all_classes(self.observations, named):
            shown = [each for each in self.bad if label in each.sample.labels]
            tally, overkill = _tally(each.result.verdict for each in shown), rate(overkills.get(label, []), self.fair)
            missed = (
                self._missed(each for each in self.labelled if each.defect.label == label) if self.defects else None
            )
            figures[label] = ClassVerdicts(
                self._share(shown, "pass"), overkill, tally["review"], tally["error"], missed
            )
        return figures

    def per_defect(self) -> DefectVerdicts | None:
        if self.defects is None:
            return None
        tally = _tally(each.verdict for each in self.labelled)
        found = [(each.part, False) for each in self.labelled if each.verdict == "fail"]
        false = rate(found + [(part, True) for part in self._false], self.fair)
        return DefectVerdicts(self._missed(self.labelled), false, tally["review"], tally["error"])

    def by_guard(self) -> GuardVerdicts | None:
        if self.spec.guard is None:
            return None
        sides = (
            [(each.sample.part, each.result.guard_only) for each in side if each.inspected]
            for side in (self.bad, self.good)
        )
        return GuardVerdicts(*(rate(cases, self.fair) for cases in sides))

    def _members(self, *sides: Side) -> list[Observation]:
        return [each for each, side in zip(self.observations, self.sides, strict=True) if side in sides]

    def _judge_defects(self, image: Observation) -> Rows:
        rows, sample = defect_rows([image] * image.trusted, self.spec.classes, self.rules), image.sample
        # A labelled defect that the rules accept need not be found, and a detection that lies on it is not false.
        wanted = [not accepted for accepted in tolerated(sample, self.rules)]
        kept = np.ones_like(rows.defective)
        kept[rows.defective] = wanted if image.trusted else []
        rows, defects = Rows(*(column[kept] for column in rows)), list(compress(sample.defects, wanted))
        reached = [np.asarray((rows.scores >= thresholds).any(1)) for thresholds in per_class(self.spec)]
        own = np.select(reached, STOPPED, "pass")[rows.defective].tolist()
        verdicts = own if image.trusted else [image.result.verdict] * len(defects)
        self.labelled += [Judged(one, sample.part, said) for one, said in zip(defects, verdicts, strict=True)]
        self._false += [sample.part] * int(reached[0][~rows.defective].sum())
        return rows

    def _share(self, images: Iterable[Observation], *wrong: str) -> Rate:
        """An error is left out of the total, where it would count as a right answer."""
        return rate([(each.sample.part, each.result.verdict in wrong) for each in images if each.inspected], self.fair)

    def _missed(self, defects: Iterable[Judged]) -> Rate:
        return rate([(each.part, each.verdict == "pass") for each in defects if each.verdict != "error"], self.fair)


def side_of(sample: Sample, rules: Rules) -> Side:
    return "tolerated" if within_specification(sample, rules) else "defective" if sample.defects else "clean"


def _tally(verdicts: Iterable[str]) -> dict[str, int]:
    counts = Counter(verdicts)
    return {verdict: counts[verdict] for verdict in VERDICTS}
