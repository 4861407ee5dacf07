"""The steps most likely to make an inspector fit, or to show that it is, chosen from an evaluation's evidence."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tfdefect.datasets.sample import Sample
from tfdefect.evaluation.figures import Figures
from tfdefect.evaluation.limits import Limit
from tfdefect.evaluation.metrics.rates import counted, images_needed
from tfdefect.evaluation.metrics.verdicts import STOPPED
from tfdefect.tasks import TASKS

NEXT_TO_NOTHING = 0.1
"""A headline score below this means that training failed."""
STRONG_MS = 300
FEW_EXAMPLES = 20
LEAST_ESCAPES = 3
"""Fewer of one class are no pattern."""
MANY_ERRORS = 0.05
NEAR = 0.75
"""A rate nearer to its limit than this share of it would take more images than anyone has."""


def advise(figures: Figures, limits: Sequence[Limit], trained_on: Sequence[Sample]) -> Iterator[str]:
    """The likeliest first. `trained_on` holds the model's training images, as far as they are at hand."""
    outcomes, (name, score) = figures.outcomes, figures.quality
    over = {each.figure for each in limits if each.over}
    mend = f"Mend what kept {counted(figures.errors, 'image')} from being inspected; the notes give the first cause."
    if figures.errors > MANY_ERRORS * figures.images:
        yield mend
    if figures.errors == figures.images:
        return
    if not outcomes.spec.knows_clean:
        yield "Add photos of good parts to the data, and train again."
        return
    known = any(label not in figures.strange_classes for each in outcomes.bad for label in each.sample.labels)
    if known and score is not None and score < NEXT_TO_NOTHING:
        yield (
            f"Its {name} is {score:.3f}, so it has not learned these defects. Make sure with `tfdefect check` that "
            "the labels are read as you mean them, then train with more --minutes."
        )
    if "escapes" in over:
        yield from _strange_kinds(figures)
    if over - {"escapes"}:
        yield from _unfamiliar_parts(figures)
    if over:
        yield from _threshold_or_training(figures, limits)
    if "escapes" in over:
        yield from _weak_class(figures, trained_on)
    if not any(each.status == "missed" for each in limits):
        yield from _more_images(figures, limits)
        if not outcomes.bad and not TASKS[outcomes.spec.task].names_classes:
            yield (
                "Keep the photos of the parts that the line rejects, and label them. Evaluate on them, then teach "
                "them with `tfdefect train LABELLED --from RUN`."
            )
        if 0 < figures.errors <= MANY_ERRORS * figures.images:
            yield mend


def _strange_kinds(figures: Figures) -> Iterator[str]:
    kinds = [label for label in figures.strange_classes if figures.per_class[label].escapes.count]
    escaped = [each for each in figures.outcomes.bad if each.result.verdict == "pass"]
    if 2 * (count := sum(set(each.sample.labels) <= set(kinds) for each in escaped)) >= len(escaped):
        yield (
            f"{count:,} of {counted(len(escaped), 'escape')} show only kinds that the model was never taught "
            f"({', '.join(kinds)}). Label some, and add them with `tfdefect train --from`."
        )


def _unfamiliar_parts(figures: Figures) -> Iterator[str]:
    stopped = [each for each in figures.outcomes.good if each.result.verdict in STOPPED]
    share = f"of the {counted(len(stopped), 'good image')} stopped"
    doubted = [each.result.reasons[0] for each in stopped if not each.trusted]
    if 2 * len(doubted) >= len(stopped):
        yield (
            f"The camera check accounts for {len(doubted):,} {share} (the first: {doubted[0]}). Take the photos as "
            "those of training were taken, or add today's with `tfdefect train --from`."
        )
    elif 2 * (count := sum(each.result.guard_only for each in stopped)) >= len(stopped):
        yield (
            f"The guard alone accounts for {count:,} {share}: they are unlike its training images. "
            "Add good parts like them with `tfdefect train --from`."
        )


def _threshold_or_training(figures: Figures, limits: Sequence[Limit]) -> Iterator[str]:
    """Try the highest threshold that holds the escapes, on the images whose verdict a threshold decides."""
    outcomes, escapes, strictest = figures.outcomes, limits[0], min(limits[1:], key=lambda each: each.limit)
    decided = np.array([each.trusted and not each.result.guard_only for each in outcomes.observations], bool)
    scores, defective = outcomes.images.held.max(1), outcomes.sides == "defective"
    bad, good = np.sort(scores[decided & defective]), scores[decided & ~defective]
    mistaken = sum(
        each.trusted and not each.result.guard_only and each.result.verdict != "pass" for each in outcomes.good
    )
    allowed_escapes, allowed_stops = (math.floor(each.limit * each.measured.of + 1e-9) for each in (escapes, strictest))
    if not escapes.over and mistaken <= allowed_stops:
        return
    threshold = bad[allowed_escapes] if allowed_escapes < len(bad) else np.inf
    stops = int((good >= threshold).sum())
    if threshold >= 0 and stops <= allowed_stops:
        option = f"--max-escape {escapes.share}" if escapes.over else f"--max-overkill {strictest.share}"
        gain = "keep both rates within their limits" if len(bad) and len(good) else "mend that, at a cost not measured"
        yield (
            f"On these images another threshold would {gain}. Run `tfdefect calibrate MODEL DATA {option}` on images "
            "like them, then evaluate on others."
        )
        return
    cause = f"one that holds escapes to {escapes.share} stops {stops:,} of {strictest.measured.of:,} good images"
    if threshold < 0:
        cause = f"nothing is found in {counted(int((bad < 0).sum()), 'defective image')}"
    milliseconds = max(STRONG_MS, 2 * (outcomes.spec.max_ms or 0))
    cure = f"Train with a stronger encoder (--max-ms {milliseconds:g}, if the line has the time)"
    learns = TASKS[outcomes.spec.task].names_classes
    cure += " and more --minutes" if learns else ", or add labelled defects with `tfdefect train --from`"
    yield f"On these images no threshold meets the limits: {cause}. {cure}."


def _weak_class(figures: Figures, trained_on: Sequence[Sample]) -> Iterator[str]:
    known = {label: own.escapes for label, own in figures.per_class.items() if label not in figures.strange_classes}
    if not any(own.count for own in known.values()):
        return
    label, whole = max(known, key=lambda label: known[label].count), figures.verdicts.escapes
    examples, own = sum(label in sample.labels for sample in trained_on), known[label]
    few = 0 < examples < FEW_EXAMPLES
    stands_out = own.count >= max(whole.count / 2, LEAST_ESCAPES) and (own.rate or 0) > (whole.rate or 0)
    if few or stands_out:
        basis = f", and it was trained on only {counted(examples, 'image')} of it" if few else ""
        yield f"Label more examples of {label}: it is in {own.count:,} of {counted(whole.count, 'escape')}{basis}."


def _more_images(figures: Figures, limits: Sequence[Limit]) -> Iterator[str]:
    lacking = [each for each in limits if each.status != "met"]
    if any(not each.limit for each in lacking):
        yield "No number of images can show a rate of 0%. State a limit above it, such as --max-escape 1%."
        return
    needs: dict[str, int] = {}
    for each in lacking:
        side, measured = "defective" if each.figure == "escapes" else "good", each.measured
        needed = images_needed(each.limit, min(measured.rate or 0, NEAR * each.limit) * (not each.over))
        if figures.optimistic or needed > (measured.parts or measured.of):
            needs[side] = max(needs.get(side, 0), needed)
    if needs:
        unit = "parts" if any(each.measured.parts for each in limits) else "images"
        yield (
            f"Evaluate on at least {' and '.join(f'{count:,} {side}' for side, count in needs.items())} {unit} that "
            "the model has never seen: it takes that many to show the limits."
        )
