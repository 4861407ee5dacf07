"""An export beside its original, on the same images."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tfdefect.datasets.sample import Sample
from tfdefect.evaluation import Evaluation, Observation, observe, quality, summarise
from tfdefect.export.carrying import carried
from tfdefect.inspection import Inspector, benchmark

SCAN_SECONDS = 3.0
SMALL_SPLIT = 200
"""With fewer images than this, two of them are worth more than a point."""


@dataclass(frozen=True)
class Figures:
    score: float
    escapes: int | None
    overkill: int | None
    stopped: int | None
    """Good parts that fail or go to review. A count is None if there was no image of its kind."""
    megabytes: float
    median_ms: float


@dataclass(frozen=True)
class Trial:
    inspector: Inspector
    observations: list[Observation]
    seconds: float = 0.0

    @classmethod
    def of(cls, inspector: Inspector, samples: Sequence[Sample]) -> "Trial":
        start, observations = time.monotonic(), observe(inspector, samples)
        return cls(inspector, observations, time.monotonic() - start)

    def carrying(self, reference: "Trial") -> "Trial":
        """This trial under the thresholds of `reference`, carried to its own scores."""
        spec = carried(reference.inspector.spec, reference.observations, self.observations)
        inspector = self.inspector.with_spec(spec)
        if (spec.gate or 0) < (self.inspector.spec.gate or 0):  # what the higher gate skipped has yet to be seen
            return Trial.of(inspector, [each.sample for each in self.observations])
        judged = [
            replace(each, result=inspector.judge(found, each.result.image)) if (found := each.result.findings) else each
            for each in self.observations
        ]
        return Trial(inspector, judged, self.seconds)

    @cached_property
    def evaluation(self) -> Evaluation:
        return summarise(self.observations, self.inspector.spec, self.inspector.rules)

    def median_ms(self) -> float:
        """Per image. A scan takes too long to inspect again for that, and is timed well enough by the trial itself."""
        if (mean := self.seconds / len(self.observations)) > SCAN_SECONDS:
            return 1000 * mean
        images = [each.sample.path for each in self.observations if each.inspected]
        return benchmark(self.inspector, images[:: len(images) // 8 + 1], seconds=0.3).median_ms

    def figures(self, path: Path) -> Figures:
        size = sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file()) / 1e6
        rates = self.evaluation.verdicts
        escapes, overkill, stopped = (r.count if r.of else None for r in (rates.escapes, rates.overkill, rates.stopped))
        return Figures(self.points() / 100, escapes, overkill, stopped, size, self.median_ms())

    def points(self, without: Sequence[int] = ()) -> float:
        kept = [each for index, each in enumerate(self.observations) if index not in without]
        return 100 * quality(kept, self.inspector.spec)[1]

    @property
    def errors(self) -> list[Observation]:
        return [each for each in self.observations if not each.inspected]


def shortfall(original: Trial, export: Trial, max_loss: float) -> str | None:
    """How the export is worse than its original, beyond what one or two images of a small split explain."""
    images, spec = len(original.observations), original.inspector.spec
    if len(export.errors) > len(original.errors):
        failed = export.errors[0].result
        return f"fails on {failed.image} ({failed.reasons[0]})"
    chance, before, after = 1 if images < 20 else 2, original.evaluation.verdicts, export.evaluation.verdicts
    if (added := after.escapes.count - before.escapes.count) > chance:
        return f"lets {added} more defective images pass"
    if (added := after.stopped.count - before.stopped.count) > max(chance, before.stopped.of * max_loss / 100):
        return f"stops {added} more good parts"
    loss = original.points() - export.points()
    if loss <= max_loss:
        return None
    if chance < images < SMALL_SPLIT:
        pairs = list(zip(original.observations, export.observations, strict=True))
        drops = [quality([old], spec)[1] - quality([new], spec)[1] for old, new in pairs]
        worst = sorted(range(images), key=drops.__getitem__)[-chance:]
        if original.points(worst) - export.points(worst) <= max_loss:
            return None
    return f"loses {loss:.1f} points of {quality(original.observations, spec)[0]}"
