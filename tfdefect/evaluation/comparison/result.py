"""A comparison, as the text, the JSON and the page show it."""

import textwrap
from collections.abc import Sequence
from typing import Any

from msgspec import to_builtins

from tfdefect.core.terminal import layout
from tfdefect.evaluation import text
from tfdefect.evaluation.comparison.paired import Pair, PairedTest, decide
from tfdefect.evaluation.metrics.rates import counted
from tfdefect.evaluation.metrics.scores import NAMES
from tfdefect.evaluation.summary import Evaluation

KINDS = {1: "broken", -1: "mended", 0: "other"}


class Comparison:
    """Both evaluations must be of the same images, in the same order. The new model's rules say what is defective."""

    def __init__(self, old: Evaluation, new: Evaluation, notes: Sequence[str]) -> None:
        self.old, self.new, self.notes, self.models = old, new, list(notes), {"old": old, "new": new}
        rows = zip(old.outcomes.observations, new.outcomes.observations, new.outcomes.sides.tolist(), strict=True)
        pairs = [Pair(before, after, side == "defective") for before, after, side in rows]
        self.escapes = PairedTest.on([pair for pair in pairs if pair.defective])
        self.stopped = PairedTest.on([pair for pair in pairs if not pair.defective])
        self.outcome, self.summary = decide(self.escapes, self.stopped)
        changed = [pair for pair in pairs if pair.old.result.verdict != pair.new.result.verdict]
        self.changes = sorted(changed, key=lambda pair: (-pair.change, not pair.defective))

    def mistakes_table(self) -> text.Table:
        table = [["", "Old", "New", "Parts", "Mended", "Broken", "p"]]
        for name, test in ("Escapes", self.escapes), ("Good parts stopped", self.stopped):
            counts = [f"{count:,} of {test.of:,}" for count in (test.old, test.new)]
            counts += [*(f"{count:,}" for count in (test.parts, test.mended, test.broken)), f"{test.p_value:.2g}"]
            table.append([name, *counts] if test.of else [name, *["not measured"] * 2, *[""] * 4])
        for key, name in NAMES.items():
            values = [each.scores.overall.get(key) for each in self.models.values()]
            if key in ("image_auroc", self.old.scores.headline, self.new.scores.headline) and values != [None, None]:
                table.append(
                    [
                        name.replace("image", "Image"),
                        *("-" if value is None else f"{value:.3f}" for value in values),
                        *[""] * 4,
                    ]
                )
        return table

    def as_json(self) -> dict[str, Any]:
        changes = [
            {
                "image": str(pair.new.sample.path),
                "part": pair.new.sample.part or None,
                "labels": pair.new.sample.labels,
                "defective": pair.defective,
                "change": KINDS[pair.change],
                "old": pair.old.result.verdict,
                "new": pair.new.result.verdict,
                "old_reasons": list(pair.old.result.reasons),
                "new_reasons": list(pair.new.result.reasons),
            }
            for pair in self.changes
        ]
        figures = {name: getattr(self, name) for name in ("outcome", "summary", "escapes", "stopped", "notes")}
        figures |= {"images": self.new.images, "changes": changes}
        return to_builtins(figures) | {name: each.as_json() for name, each in self.models.items()}

    def as_text(self) -> str:
        changes = [
            [
                KINDS[pair.change],
                pair.old.result.verdict,
                pair.new.result.verdict,
                ", ".join(pair.new.sample.labels) or "clean",
                str(pair.new.sample.path),
            ]
            for pair in self.changes
        ]
        blocks = [
            f"{counted(self.new.images, 'image')} that neither model has seen: {text.sides(self.new)}",
            layout([["Change", "Old", "New", "Truth", "Image"], *changes]) if changes else "No verdict changed.",
            layout(self.mistakes_table()),
        ] * bool(self.new.images)
        return "\n\n".join(filter(None, [*blocks, text.notes_text(self.notes), textwrap.fill(self.summary, 110)]))

    __str__ = as_text
