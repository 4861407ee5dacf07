"""Every figure of an evaluation, as the text, the JSON and the report show them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import to_builtins

from tfdefect.evaluation.metrics.scores import NAMES, Scores
from tfdefect.evaluation.metrics.verdicts import Outcomes


class Figures:
    """`unreadable` has a message for each image that could not be read, so has no labels: each is an error."""

    def __init__(self, outcomes: Outcomes, model: str, data: str, split: str, unreadable: Sequence[str]) -> None:
        self.outcomes, self.model, self.data, self.split = outcomes, model, data, split
        self.optimistic, self.unreadable = not outcomes.fair, list(unreadable)
        self.date = datetime.now().astimezone().replace(microsecond=0)
        self.verdicts, self.guard = outcomes.per_image(), outcomes.by_guard()
        self.per_class, self.per_defect = outcomes.per_class(), outcomes.per_defect()
        self.images, self.errors = len(outcomes.observations) + len(unreadable), self.verdicts.errors + len(unreadable)
        self.scores = Scores(outcomes.observations, outcomes.spec, len(unreadable))
        self.quality = NAMES[self.scores.headline], self.scores.overall[self.scores.headline]

    @property
    def strange_classes(self) -> list[str]:
        """The labelled classes that the model should name, and does not know."""
        return [label for label in self.scores.by_class if label not in self.outcomes.spec.classes]

    def as_json(self) -> dict[str, Any]:
        spec, scores, tallies = self.outcomes.spec, self.scores, self.outcomes.tallies
        figures = {name: getattr(self, name) for name in ("model", "data", "split", "date", "images", "optimistic")}
        figures |= {"network": spec.network, "task": spec.task, "inspector": self.outcomes.inspector}
        figures["thresholds"] = {"fail": spec.thresholds.fail, "review": spec.thresholds.review}
        figures |= {f"{side}_images": sum(tally.values()) for side, tally in tallies.items()}
        for key, prefix in ("escapes", "escape"), ("overkill", "overkill"), ("stopped", "stopped"):
            own = getattr(self.verdicts, key)
            figures[key] = own.count if own.of else None
            figures |= {f"{prefix}_{name}": getattr(own, name) for name in ("of", "rate", "interval", "parts")}
        figures |= {"review": self.verdicts.review, "errors": self.errors, "unreadable": self.unreadable}
        classes = self.per_class.items()
        figures["per_class"] = {name: to_builtins(own) | scores.by_class.get(name, {}) for name, own in classes}
        figures |= {"verdicts": tallies, "per_defect": self.per_defect, "guard": self.guard, **scores.overall}
        named = scores.confusion
        figures["correct"] = named and named.correct
        figures["confusion"] = named and {"classes": named.classes, "counts": named.counts.tolist()}
        return to_builtins(figures | {"quality": dict(zip(("name", "value"), self.quality, strict=True))})
