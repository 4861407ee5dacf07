"""From observations to an evaluation: its figures, and what must be said of them."""

from collections.abc import Sequence
from typing import Any

from msgspec import to_builtins

from tfdefect.artifacts.description import Spec
from tfdefect.datasets.sample import Sample
from tfdefect.evaluation.calibration.strengths import rules_in_force
from tfdefect.evaluation.caveats import caveats, seen_notes
from tfdefect.evaluation.conclusion import Conclusion, conclude
from tfdefect.evaluation.figures import Figures
from tfdefect.evaluation.limits import NONE_STATED, Stated
from tfdefect.evaluation.metrics.verdicts import Outcomes
from tfdefect.evaluation.observation import Observation
from tfdefect.evaluation.text import as_text
from tfdefect.inspection import Rules


class Evaluation(Figures):
    notes: list[str]
    conclusion: Conclusion

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | to_builtins({"notes": self.notes, "conclusion": self.conclusion})

    def as_text(self) -> str:
        return f"{as_text(self, self.notes)}\n\n{self.conclusion.as_text()}"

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
    stated: Stated = NONE_STATED,
    trained_on: Sequence[Sample] = (),
) -> Evaluation:
    """`spec` and `rules` must be those that gave the verdicts. `trained_on` only informs the advice."""
    seen = seen_notes(observations, spec)
    outcomes = Outcomes(observations, spec, rules_in_force(spec, rules), fair=not seen)
    evaluation = Evaluation(outcomes, str(model), str(data), split, unreadable)
    evaluation.notes = [*seen, *notes, *caveats(evaluation)]
    evaluation.conclusion = conclude(evaluation, stated, trained_on)
    return evaluation
