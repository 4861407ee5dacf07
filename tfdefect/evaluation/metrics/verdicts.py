"""Escapes and overkill at the deployed thresholds: per image, per class and per defect."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect
from tfdefect.evaluation.calibration.strengths import Rows, defect_rows, image_rows, per_class
from tfdefect.evaluation.metrics.rates import Rate, rate
from tfdefect.evaluation.observation import Observation, all_classes, labelled_with
from tfdefect.inspection import Rules
from tfdefect.tasks import TASKS

VERDICTS = ("fail", "review", "pass", "error")


class Verdicts(Struct, frozen=True, omit_defaults=True):
    escapes: Rate
    overkill: Rate
    review: int
    errors: int
    missed: Rate | None = None
    """Of a class's labelled defects, where those are placed."""


class DefectVerdicts(Struct, frozen=True):
    missed: Rate
    false_detections: Rate
    review: int
    errors: int


class Outcomes:
    """What became of each image and, where both the model and the labels place defects, of each defect."""

    def __init__(self, observations: Sequence[Observation], spec: Spec, rules: Rules, fair: bool) -> None:
        self.observations, self.spec, self.rules, self.fair = observations, spec, rules, fair
        self.inspector = next((each.result.inspector for each in observations if each.result.inspector), "")
        self.images = image_rows(observations, spec.classes, rules)
        self.defects: Rows | None = None  # from the images whose verdict the scores decided
        self.labelled: list[tuple[Defect, str]] = []  # each labelled defect with its verdict: `pass` means missed
        if TASKS[spec.task].shapes and (placed := labelled_with(observations, "box")):
            trusted = [each for each in placed if each.trusted]
            self.defects = rows = defect_rows(trusted, spec.classes, rules)
            reached = [(rows.scores[rows.defective] >= thresholds).any(1) for thresholds in per_class(spec)]
            verdicts = np.select(reached, ["fail", "review"], "pass").tolist()
            self.labelled += zip((one for each in trusted for one in each.sample.defects), verdicts, strict=True)
            doubted = [each for each in placed if not each.trusted]
            self.labelled += [(one, each.result.verdict) for each in doubted for one in each.sample.defects]

    @property
    def tallies(self) -> dict[str, dict[str, int]]:
        return {
            side: _tally(each.result.verdict for each in self.observations if each.defective == defective)
            for side, defective in (("defective", True), ("clean", False))
        }

    def per_image(self) -> Verdicts:
        bad, good = self.tallies.values()
        review, errors = bad["review"] + good["review"], bad["error"] + good["error"]
        return Verdicts(self._share(bad, "pass"), self._share(good, "fail"), review, errors)

    def per_class(self) -> dict[str, Verdicts]:
        """A class's escapes are among the images that show it; its overkill is the clean images that it fails."""
        verdicts = np.array([each.result.verdict for each in self.observations], str)
        clean = ~self.images.defective & (verdicts != "error")
        rejected = (self.images.scores >= per_class(self.spec)[0])[clean & (verdicts == "fail")].sum(0)
        overkills = dict(zip(self.spec.classes, rejected.tolist(), strict=True))
        figures = {}
        for label in all_classes(self.observations, self.spec.classes):
            tally = _tally(each.result.verdict for each in self.observations if label in each.sample.labels)
            overkill = rate(overkills.get(label, 0), int(clean.sum()) * (label in overkills), self.fair)
            own = _tally(verdict for defect, verdict in self.labelled if defect.label == label)
            missed = self._share(own, "pass") if self.defects else None
            figures[label] = Verdicts(self._share(tally, "pass"), overkill, tally["review"], tally["error"], missed)
        return figures

    def per_defect(self) -> DefectVerdicts | None:
        if self.defects is None:
            return None
        tally = _tally(verdict for _, verdict in self.labelled)
        false = int((self.defects.scores[~self.defects.defective] >= per_class(self.spec)[0]).any(1).sum())
        detections = rate(false, false + tally["fail"], self.fair)
        return DefectVerdicts(self._share(tally, "pass"), detections, tally["review"], tally["error"])

    def _share(self, tally: dict[str, int], wrong: str) -> Rate:
        """An error is left out of the total, where it would count as a right answer."""
        return rate(tally[wrong], sum(tally.values()) - tally["error"], self.fair)


def _tally(verdicts: Iterable[str]) -> dict[str, int]:
    counts = Counter(verdicts)
    return {verdict: counts[verdict] for verdict in VERDICTS}
