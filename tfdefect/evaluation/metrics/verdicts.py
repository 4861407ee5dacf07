"""Escapes and overkill at the deployed thresholds: per image, per class and per defect."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect
from tfdefect.evaluation.calibration.strengths import Rows, defect_rows, image_rows, per_class
from tfdefect.evaluation.metrics.rates import rate
from tfdefect.evaluation.observation import Observation, all_classes, labelled_with
from tfdefect.inspection import Rules

VERDICTS = ("fail", "review", "pass", "error")


@dataclass(frozen=True)
class Outcomes:
    """What became of each image and, where both the model and the labels place defects, of each defect."""

    observations: Sequence[Observation]
    spec: Spec
    images: Rows
    defects: Rows | None
    """From the images whose verdict the scores decided."""
    labelled: list[tuple[Defect, str]]
    """Each labelled defect with its own verdict: `pass` means that it was missed."""

    @classmethod
    def of(cls, observations: Sequence[Observation], spec: Spec, rules: Rules) -> "Outcomes":
        images = image_rows(observations, spec.classes, rules)
        placed = [] if spec.task == "classify" else labelled_with(observations, "box")
        if not placed:
            return cls(observations, spec, images, None, [])
        trusted = [each for each in placed if each.trusted]
        rows = defect_rows(trusted, spec.classes, rules)
        reached = [(rows.scores[rows.defective] >= thresholds).any(1) for thresholds in per_class(spec)]
        verdicts = np.select(reached, ["fail", "review"], "pass").tolist()
        labelled = list(zip((defect for each in trusted for defect in each.sample.defects), verdicts, strict=True))
        labelled += [(one, each.result.verdict) for each in placed if not each.trusted for one in each.sample.defects]
        return cls(observations, spec, images, rows, labelled)

    def per_image(self, fair: bool) -> dict[str, Any]:
        bad, good = (
            _tally(each.result.verdict for each in self.observations if each.defective == side)
            for side in (True, False)
        )
        figures: dict[str, Any] = {}
        for key, prefix, tally, wrong in ("escapes", "escape", bad, "pass"), ("overkill", "overkill", good, "fail"):
            own = _share(tally, wrong, fair)
            figures[key] = own["count"] if own["of"] else None
            figures |= {f"{prefix}_{name}": own[name] for name in ("of", "rate", "interval")}
        figures |= {"review": bad["review"] + good["review"], "errors": bad["error"] + good["error"]}
        return figures | {"verdicts": {"defective": bad, "clean": good}}

    def per_class(self, fair: bool) -> dict[str, dict[str, Any]]:
        """A class's escapes are among the images that show it; its overkill is the clean images that it fails."""
        verdicts = np.array([each.result.verdict for each in self.observations], str)
        clean = ~self.images.defective & (verdicts != "error")
        rejected = (self.images.scores >= per_class(self.spec)[0])[clean & (verdicts == "fail")].sum(0)
        overkills = dict(zip(self.spec.classes, rejected.tolist(), strict=True))
        figures = {}
        for label in all_classes(self.observations, self.spec.classes):
            tally = _tally(each.result.verdict for each in self.observations if label in each.sample.labels)
            figures[label] = {
                "escapes": _share(tally, "pass", fair),
                "overkill": rate(overkills.get(label, 0), int(clean.sum()) * (label in overkills), fair),
                "review": tally["review"],
                "errors": tally["error"],
            }
            if self.defects:
                own = _tally(verdict for defect, verdict in self.labelled if defect.label == label)
                figures[label]["missed"] = _share(own, "pass", fair)
        return figures

    def per_defect(self, fair: bool) -> dict[str, Any] | None:
        if self.defects is None:
            return None
        tally = _tally(verdict for _, verdict in self.labelled)
        false = int((self.defects.scores[~self.defects.defective] >= per_class(self.spec)[0]).any(1).sum())
        return {
            "missed": _share(tally, "pass", fair),
            "false_detections": rate(false, false + tally["fail"], fair),
            "review": tally["review"],
            "errors": tally["error"],
        }


def _tally(verdicts: Iterable[str]) -> dict[str, int]:
    counts = Counter(verdicts)
    return {verdict: counts[verdict] for verdict in VERDICTS}


def _share(tally: dict[str, int], wrong: str, fair: bool) -> dict[str, Any]:
    """An error is left out of the total, where it would count as a right answer."""
    return rate(tally[wrong], sum(tally.values()) - tally["error"], fair)
