"""What a reader must know before relying on an evaluation's figures."""

from collections.abc import Iterator, Sequence

from tfdefect.artifacts.description import Spec
from tfdefect.evaluation.calibration.fitting import CANNOT_PASS
from tfdefect.evaluation.figures import Figures
from tfdefect.evaluation.metrics.rates import Rate, counted, percent, too_few
from tfdefect.evaluation.observation import Observation, all_classes
from tfdefect.inspection import Rules, able_to_fail
from tfdefect.tasks.findings import Findings

USUAL_ESCAPE_TARGET = 0.01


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
    observations, spec, verdicts = figures.outcomes.observations, figures.outcomes.spec, figures.verdicts
    if not spec.knows_clean:
        yield CANNOT_PASS
    elif all(each.defective for each in observations):
        yield "There are no clean images, so overkill is unknown."
    if not any(each.defective for each in observations):
        yield "There are no defective images, so escapes are unknown."
    if unknown := all_classes(observations, spec.classes)[len(spec.classes) :]:
        yield (
            f"The model does not know {', '.join(unknown)}. Those defects still count for escapes, and score 0 in "
            "the other figures. If it knows them by another name, pass --merge OLD=NEW."
        )
    passed = [each for each in observations if each.result.verdict == "pass"]
    if allowed := sum(_allowed_by_rules(each, figures.outcomes.rules) for each in passed):
        yield f"The rules accept every labelled defect in {allowed:,} of the escapes, which are counted all the same."
    errors = ["; ".join(each.result.reasons) for each in observations if not each.inspected]
    if causes := errors + figures.unreadable:
        yield f"{counted(len(causes), 'image')} could not be inspected. The first: {causes[0]}"
    if verdicts.review or errors:
        yield _worst_case(figures.outcomes.tallies)
    if spec.knows_clean and not figures.optimistic:
        aim = spec.thresholds
        yield from _target(verdicts.escapes, aim.max_escape, "defective", "escapes")
        yield from _target(verdicts.overkill, aim.max_overkill, "clean", "overkill")
        if not aim.max_escape:
            yield from too_few(verdicts.escapes.of, USUAL_ESCAPE_TARGET, "defective", "escapes")


def _allowed_by_rules(observation: Observation, rules: Rules) -> bool:
    sample = observation.sample
    sized = any(rule.size_limits() for rule in rules.classes.values())
    measurable = all((each.mask or not sized) and (each.box or not rules.regions) for each in sample.defects)
    labels = Findings(sample.width, sample.height, 1.0, sample.defects)
    return observation.defective and measurable and not able_to_fail(labels, rules)


def _worst_case(verdicts: dict[str, dict[str, int]]) -> str:
    sides = (("escapes", verdicts["defective"], "fail"), ("overkill", verdicts["clean"], "pass"))
    worst = [
        f"{name} would be {percent(1 - tally[right] / total)}"
        for name, tally, right in sides
        if (total := sum(tally.values()))
    ]
    return f"A review or an error is not a right answer. If each were settled wrongly, {' and '.join(worst)}."


def _target(rate: Rate, target: float | None, side: str, name: str) -> list[str]:
    """Whether the images bear out the limit that the thresholds were fitted to."""
    if not target or not rate.interval:
        return []
    low, high = rate.interval
    aim = f"The target of at most {100 * target:g}% {name}"
    if high <= target:
        return [f"{aim} is met, with 95% confidence."]
    if low > target:
        return [f"{aim} is missed: the rate is at least {percent(low)}."]
    unproven = f"{aim} is not shown: the rate could be as high as {percent(high)}."
    return too_few(rate.of, target, side, name) or [unproven]
