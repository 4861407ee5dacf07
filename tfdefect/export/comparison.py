"""An export beside its original, on the same images."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfdefect.core.terminal import layout
from tfdefect.datasets.sample import Sample
from tfdefect.evaluation import Observation, observe, quality
from tfdefect.inspection import Inspector, benchmark

SCAN_SECONDS = 3.0
SMALL_SPLIT = 200
"""With fewer images than this, two of them are worth more than a point."""


@dataclass(frozen=True)
class Trial:
    inspector: Inspector
    observations: list[Observation]
    seconds: float = 0.0

    @classmethod
    def of(cls, inspector: Inspector, samples: Sequence[Sample]) -> "Trial":
        start, observations = time.monotonic(), observe(inspector, samples)
        return cls(inspector, observations, time.monotonic() - start)

    def median_ms(self) -> float:
        """Per image. A scan takes too long to inspect again for that, and is timed well enough by the trial itself."""
        if (mean := self.seconds / len(self.observations)) > SCAN_SECONDS:
            return 1000 * mean
        images = [each.sample.path for each in self.observations if each.inspected]
        return benchmark(self.inspector, images[:: len(images) // 8 + 1], seconds=0.3).median_ms

    def figures(self, path: Path) -> "Figures":
        size = sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file()) / 1e6
        return Figures(self.points() / 100, self.count("pass", True), self.count("fail", False), size, self.median_ms())

    def points(self, without: Sequence[int] = ()) -> float:
        kept = [each for index, each in enumerate(self.observations) if index not in without]
        return 100 * quality(kept, self.inspector.spec)[1]

    def count(self, verdict: str, defective: bool | None = None) -> int:
        return sum(each.result.verdict == verdict and defective in (None, each.defective) for each in self.observations)


def shortfall(original: Trial, export: Trial, max_loss: float) -> str | None:
    """How the export is worse than its original, beyond what one or two images of a small split explain."""
    images, spec = len(original.observations), original.inspector.spec
    if export.count("error") > original.count("error"):
        failed = next(each.result for each in export.observations if each.result.verdict == "error")
        return f"fails on {failed.image} ({failed.reasons[0]})"
    chance = 1 if images < 20 else 2
    if (added := export.count("pass", True) - original.count("pass", True)) > chance:
        return f"lets {added} more defective images pass"
    loss = original.points() - export.points()
    if loss <= max_loss:
        return None
    if chance < images < SMALL_SPLIT:
        pairs = list(zip(original.observations, export.observations, strict=True))
        drops = [quality([before], spec)[1] - quality([after], spec)[1] for before, after in pairs]
        worst = sorted(range(images), key=drops.__getitem__)[-chance:]
        if original.points(worst) - export.points(worst) <= max_loss:
            return None
    return f"loses {loss:.1f} points of {quality(original.observations, spec)[0]}"


@dataclass(frozen=True)
class Figures:
    score: float
    escapes: int
    overkill: int
    megabytes: float
    median_ms: float


@dataclass(frozen=True)
class Exported:
    path: Path
    metric: str = ""
    images: int = 0
    figures: dict[str, Figures] = field(default_factory=dict)
    """Of `original` and `export`, on the validation images; empty if those could not be found."""
    notes: list[str] = field(default_factory=list)

    def as_text(self) -> str:
        lines = [f"Wrote {self.path}"]
        if self.figures:
            table = [[f"{self.images} validation images", self.metric, "Escapes", "Overkill", "Size", "Per image"]]
            for name, each in self.figures.items():
                size, speed = f"{each.megabytes:.2f} MB", f"{each.median_ms:.2f} ms"
                table.append([name, f"{each.score:.3f}", str(each.escapes), str(each.overkill), size, speed])
            lines += ["", layout(table), ""]
        return "\n".join([*lines, *self.notes])
