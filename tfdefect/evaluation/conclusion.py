"""An evaluation's ending, in plain words: whether the inspector is fit for the line, and what to do next."""

import textwrap
from collections.abc import Sequence
from itertools import islice
from typing import Literal

from msgspec import Struct

from tfdefect.core.terminal import printable
from tfdefect.datasets.sample import Sample
from tfdefect.evaluation.advice import advise
from tfdefect.evaluation.figures import Figures
from tfdefect.evaluation.limits import Limit, Stated, check_limits

MOST_STEPS = 2
OPTIONS = {"escapes": "--max-escape", "stopped": "--max-stopped"}

Fitness = Literal["fit", "not fit", "not yet shown"]


class Conclusion(Struct, frozen=True):
    fitness: Fitness
    summary: str
    limits: list[Limit]
    steps: list[str]
    """Those most likely to help, the likeliest first."""

    @property
    def promising(self) -> bool:
        """Whether nothing that was measured speaks against the inspector, so that at most more images are lacking."""
        measured = [each for each in self.limits if each.measured.of]
        return self.fitness != "not fit" and bool(measured) and not any(each.over for each in measured)

    @property
    def assumption(self) -> str:
        options = " and ".join(OPTIONS[each.figure] for each in self.limits if each.assumed)
        return options and f"To replace an assumed limit with your own, give `tfdefect evaluate` {options}."

    def as_text(self) -> str:
        lines = [("", self.summary), *(("  ", each.as_text()) for each in self.limits), ("  ", self.assumption)]
        lines += zip(("Next: ", "Also: "), self.steps, strict=False)
        return "\n".join(
            textwrap.fill(
                printable(text), 110, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
            )
            for lead, text in lines
            if text
        )


def conclude(figures: Figures, stated: Stated, trained_on: Sequence[Sample]) -> Conclusion:
    limits = list(check_limits(figures, stated))
    statuses, assumed = {each.status for each in limits}, {each.assumed for each in limits}
    which = "the limits below" if len(assumed) > 1 else f"the {'assumed' if all(assumed) else 'stated'} limits"
    fitness: Fitness
    if not figures.outcomes.spec.knows_clean:
        fitness, summary = "not fit", "Not fit for pass or fail: it names defects, and cannot pass a part."
    elif "missed" in statuses:
        fitness, summary = "not fit", f"Not fit for {which}."
    elif statuses == {"met"}:
        fitness, summary = "fit", f"Fit for {which}."
    else:
        cause = ": the model has seen these images, so its figures are optimistic" if figures.optimistic else ""
        fitness, summary = "not yet shown", f"Not yet shown to be fit for {which}{cause}."
    return Conclusion(fitness, summary, limits, list(islice(advise(figures, limits, trained_on), MOST_STEPS)))
