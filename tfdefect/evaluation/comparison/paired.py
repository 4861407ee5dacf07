"""Whether one model makes fewer mistakes than another on the same parts, by more than chance explains."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from tfdefect.evaluation.metrics.rates import TAIL, by_part, counted
from tfdefect.evaluation.observation import Observation

Outcome = Literal["better", "worse", "not yet shown"]
NEGLIGIBLE = 0.01
"""How far a better model may raise the other rate."""


class Pair(Struct, frozen=True):
    old: Observation
    new: Observation
    defective: bool
    """By the labels and the rules, which are the same for both."""

    @property
    def change(self) -> int:
        """1 if only the new model is wrong, and −1 if only the old one is."""
        return self.wrong(self.new) - self.wrong(self.old)

    def wrong(self, answer: Observation) -> bool:
        """A review stops a part as a fail does. An error is never right."""
        return not answer.inspected or (answer.result.verdict == "pass") == self.defective


class PairedTest(Struct, frozen=True):
    """The exact sign test, which is McNemar's where each part has one photo."""

    old: int
    new: int
    of: int
    """The images that each model got wrong, and all images."""
    parts: int
    mended: int
    broken: int
    """The parts on which the new model makes fewer mistakes, and more."""
    p_value: float

    @classmethod
    def on(cls, pairs: Sequence[Pair]) -> "PairedTest":
        from scipy.special import bdtr

        changes = by_part((pair.new.sample.part, pair.change) for pair in pairs)
        mended, broken = sum(change < 0 for change in changes), sum(change > 0 for change in changes)
        p_value = min(2 * float(bdtr(min(mended, broken), mended + broken, 0.5)), 1.0)
        old, new = sum(pair.wrong(pair.old) for pair in pairs), sum(pair.wrong(pair.new) for pair in pairs)
        return cls(old, new, len(pairs), len(changes), mended, broken, p_value)

    @property
    def fell(self) -> bool:
        return self.p_value <= 2 * TAIL and self.mended > self.broken and self.new < self.old

    @property
    def rose(self) -> bool:
        return self.p_value <= 2 * TAIL and self.broken > self.mended

    def describe(self, noun: str) -> str:
        trend = (
            "stay at" if self.new == self.old else f"{'fall' if self.new < self.old else 'rise'} from {self.old:,} to"
        )
        return f"{noun} {trend} {self.new:,} of {self.of:,}"


def decide(escapes: PairedTest, stopped: PairedTest) -> tuple[Outcome, str]:
    """The outcome, and the reason in words. A model is better only if it pays nothing for its gain."""
    tests = {"escapes": escapes, "good parts stopped": stopped}
    facts = ", and ".join(test.describe(noun) for noun, test in tests.items() if test.of)
    gained, lost = escapes.fell or stopped.fell, escapes.rose or stopped.rose
    if not facts:
        return "not yet shown", "Not yet shown: there is no image that neither model has seen. Compare on new photos."
    if lost and not gained:
        return "worse", f"The new model is worse: {facts}. Keep the old one."
    if not (escapes.of and stopped.of):
        lacking = "good" if escapes.of else "defective"
        return "not yet shown", f"Not yet shown: {facts}, but that is half the story. Add {lacking} parts to the data."
    if gained and (lost or any(test.new - test.old > NEGLIGIBLE * test.of for test in tests.values())):
        return "not yet shown", (
            f"Not yet shown: the new model trades one mistake for the other: {facts}. "
            "Calibrate both to the same --max-escape, and compare again on other images."
        )
    if gained:
        return "better", f"The new model is better: {facts}."
    changed = sum(test.mended + test.broken for test in tests.values())
    cause = f"Chance could explain the {counted(changed, 'part')} that changed." if changed else "No part changed."
    return "not yet shown", f"Not yet shown: {facts}. {cause} More images would tell more."
