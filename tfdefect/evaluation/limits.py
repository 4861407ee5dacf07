"""The limits that an inspector is held to, and whether the images bear each one out."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from tfdefect.core.errors import TfdefectError
from tfdefect.evaluation.figures import Figures
from tfdefect.evaluation.metrics.rates import Rate, percent, rate
from tfdefect.evaluation.metrics.verdicts import STOPPED

ASSUMED_ESCAPES = 0.05
ASSUMED_STOPPED = 0.10
"""On top of any stated overkill, which leaves a person this share of good parts to review."""
NAMES = {"escapes": "Escapes", "overkill": "Overkill", "stopped": "Good parts stopped"}

Figure = Literal["escapes", "overkill", "stopped"]


class Stated(Struct, frozen=True):
    """The user's limits, as shares. One that is not given comes from the model's calibration, or is assumed."""

    max_escape: float | None = None
    max_overkill: float | None = None
    max_stopped: float | None = None

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            if (limit := getattr(self, name)) is not None and not 0 <= limit < 1:
                raise TfdefectError(f"{name} must be at least 0 and under 1 (0.01 means 1%), but is {limit}.")


NONE_STATED = Stated()


class Limit(Struct, frozen=True):
    figure: Figure
    limit: float
    assumed: bool
    measured: Rate
    status: Literal["met", "missed", "not shown", "not measured"]

    @property
    def over(self) -> bool:
        """Whether the measured rate is past the limit, which chance may explain."""
        return (self.measured.rate or 0) > self.limit

    @property
    def share(self) -> str:
        return f"{100 * self.limit:g}%"

    def as_text(self) -> str:
        name, limit = NAMES[self.figure], f"the {'assumed ' * self.assumed}limit of {self.share}"
        if self.status == "not measured":
            return f"{name}: not measured, against {limit}."
        low, high = self.measured.interval or (0, 0)
        doubt = ""
        if self.status == "met":
            doubt = ", with 95% confidence"
        elif self.status == "not shown" and self.measured.interval and self.over:
            doubt = f", though the true rate could be as low as {percent(low)}"
        elif self.status == "not shown" and high > self.limit:
            doubt = f", but the true rate could be as high as {percent(high)}"
        elif self.status == "not shown" and self.measured.interval:
            doubt = ", but not if the images that could not be inspected count against it"
        elif self.status == "not shown" and not self.over:
            return f"{name}: {percent(self.measured.rate)} on images that it has seen, which cannot show {limit}."
        return f"{name}: {percent(self.measured.rate)}, {'over' if self.over else 'within'} {limit}{doubt}."


def check_limits(figures: Figures, stated: Stated) -> Iterator[Limit]:
    fitted = figures.outcomes.spec.thresholds
    escapes = fitted.max_escape if stated.max_escape is None else stated.max_escape
    overkill = fitted.max_overkill if stated.max_overkill is None else stated.max_overkill
    yield _check(figures, "escapes", escapes, ASSUMED_ESCAPES)
    if overkill is not None:
        yield _check(figures, "overkill", overkill, overkill)
    yield _check(figures, "stopped", stated.max_stopped, min(round((overkill or 0) + ASSUMED_STOPPED, 12), 1))


def _check(figures: Figures, figure: Figure, stated: float | None, assumed: float) -> Limit:
    """Optimistic figures can miss a limit, and never meet one. Nor do errors help to meet it: each counts as wrong."""
    outcomes, limit, measured = (
        figures.outcomes,
        assumed if stated is None else stated,
        getattr(figures.verdicts, figure),
    )
    images, wrong = {
        "escapes": (outcomes.bad, ["pass"]),
        "overkill": ([each for each in outcomes.good if not each.defective], ["fail"]),
        "stopped": (outcomes.good, list(STOPPED)),
    }[figure]
    cases = [(each.sample.part, each.result.verdict in [*wrong, "error"]) for each in images]
    best = rate([case for case, each in zip(cases, images, strict=True) if each.inspected], fair=True).interval
    worst = rate(cases + [("", True)] * len(figures.unreadable), outcomes.fair).interval
    if best is None:
        return Limit(figure, limit, stated is None, measured, "not measured")
    if best[0] > limit:
        return Limit(figure, limit, stated is None, measured, "missed")
    return Limit(figure, limit, stated is None, measured, "met" if worst and worst[1] <= limit else "not shown")
