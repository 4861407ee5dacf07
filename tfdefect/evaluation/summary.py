"""From observations to an evaluation: its figures, and what must be said of them."""

from collections.abc import Sequence
from typing import Any

from tfdefect.artifacts.description import Spec
from tfdefect.evaluation.calibration.strengths import rules_in_force
from tfdefect.evaluation.caveats import caveats, seen_notes
from tfdefect.evaluation.figures import Figures
from tfdefect.evaluation.metrics.verdicts import Outcomes
from tfdefect.evaluation.observation import Observation
from tfdefect.evaluation.text import as_text
from tfdefect.inspection import Rules


class Evaluation(Figures):
    notes: Sequence[str] = ()

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"notes": list(self.notes)}

    def as_text(self) -> str:
        return as_text(self, self.notes)

    __str__ = as_text


def summarise(
    observations: Sequence[Observation],
    spec: Spec,
    rules: Rules | None = None,
    *,
    model: object = "",
    data: object = "",
    split: str = "",
    notes: Sequence[str] = (),
    unreadable: Sequence[str] = (),
) -> Evaluation:
    """`spec` and `rules` must be those that gave the verdicts."""
    seen = seen_notes(observations, spec)
    outcomes = Outcomes(observations, spec, rules_in_force(spec, rules), fair=not seen)
    evaluation = Evaluation(outcomes, str(model), str(data), split, unreadable)
    evaluation.notes = [*seen, *notes, *caveats(evaluation)]
    return evaluation
