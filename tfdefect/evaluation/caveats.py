"""What a reader must know before relying on an evaluation's figures."""

from collections.abc import Iterator, Sequence

from tfdefect.artifacts.description import Spec
from tfdefect.evaluation.calibration.fitting import CANNOT_PASS
from tfdefect.evaluation.figures import Figures
from tfdefect.evaluation.metrics.rates import counted, percent
from tfdefect.evaluation.observation import Observation


def seen_notes(observations: Sequence[Observation], spec: Spec) -> list[str]:
    """Why the figures are optimistic; empty if they are not."""
    trained, tuned = set(spec.seen.trained), set(spec.seen.tuned)
    roles = {"trained the model": trained, "chose the weights or thresholds": tuned - trained}
    counts = {role: sum(each.sample.digest in digests for each in observations) for role, digests in roles.items()}
    if not (parts := [f"{count:,} {role}" for role, count in counts.items() if count]):
        return []
    return [
        f"Optimistic: of these images, {' and '.join(parts)}. The figures have no interval; "
        "sign off on images that the model has never seen."
    ]


def caveats(figures: Figures) -> Iterator[str]:
    outcomes, spec = figures.outcomes, figures.outcomes.spec
    if not spec.knows_clean:
        yield CANNOT_PASS
    elif "clean" not in outcomes.sides:
        yield "There are no clean images, so overkill is unknown."
    if not outcomes.bad:
        yield "There are no defective images, so escapes are not measured."
    if figures.strange_classes:
        yield (
            f"The model does not know {', '.join(figures.strange_classes)}. Those defects still count for escapes, "
            "and score 0 in the other figures. If it knows them by another name, pass --merge OLD=NEW."
        )
    errors = ["; ".join(each.result.reasons) for each in outcomes.observations if not each.inspected]
    if causes := errors + figures.unreadable:
        yield f"{counted(len(causes), 'image')} could not be inspected. The first: {causes[0]}"
    if any(outcomes.tallies[side][verdict] for side in ("defective", "clean") for verdict in ("review", "error")):
        yield _worst_case(outcomes.tallies)


def _worst_case(tallies: dict[str, dict[str, int]]) -> str:
    sides = (("escapes", tallies["defective"], "fail"), ("overkill", tallies["clean"], "pass"))
    worst = [
        f"{name} would be {percent(1 - tally[right] / total)}"
        for name, tally, right in sides
        if (total := sum(tally.values()))
    ]
    return f"A review or an error is not a right answer. If each were settled wrongly, {' and '.join(worst)}."
