"""What an export says of itself."""

from dataclasses import dataclass, field
from pathlib import Path

from tfdefect.artifacts.description import Spec
from tfdefect.core.terminal import layout
from tfdefect.evaluation import Conclusion
from tfdefect.export.comparison import Figures

UNSCORED = "Not yet shown: the export was not run on any image. Check it with `tfdefect evaluate`."


@dataclass(frozen=True)
class Exported:
    path: Path
    thresholds: dict[str, tuple[float, float]]
    """Before and after they were carried to the export's scores."""
    notes: list[str]
    metric: str = ""
    images: int = 0
    figures: dict[str, Figures] = field(default_factory=dict)
    """Of `original` and `export`, on the validation images; empty if those could not be found."""
    conclusion: Conclusion | None = None

    def as_text(self) -> str:
        figures = [[f"{self.images} validation images", self.metric, "Escapes", "Good stopped", "Size", "Per image"]]
        for name, each in self.figures.items():
            size, speed = f"{each.megabytes:.2f} MB", f"{each.median_ms:.2f} ms"
            counts = ["not measured" if count is None else str(count) for count in (each.escapes, each.stopped)]
            figures.append([name, f"{each.score:.3f}", *counts, size, speed])
        thresholds = [[name, f"{old:.3f}", f"{new:.3f}"] for name, (old, new) in self.thresholds.items()]
        parts = [
            f"Wrote {self.path}",
            layout(figures) if self.figures else "",
            layout([["Threshold", "Before", "After"], *thresholds]),
            "\n".join(self.notes),
            self.conclusion.as_text() if self.conclusion else UNSCORED,
        ]
        return "\n\n".join(filter(None, parts))


def threshold_pairs(before: Spec, after: Spec) -> dict[str, tuple[float, float]]:
    def named(spec: Spec) -> dict[str, float]:
        review = {f"{label}, review": score for label, score in spec.thresholds.review.items()}
        return spec.thresholds.fail | review | ({} if spec.guard is None else {"(guard)": spec.guard})

    new = named(after)
    return {name: (old, new[name]) for name, old in named(before).items()}
