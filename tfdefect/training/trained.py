"""What `train` gives."""

from dataclasses import dataclass
from pathlib import Path

from tfdefect.evaluation import Comparison, Evaluation


@dataclass(frozen=True)
class Trained:
    run: Path
    evaluation: Evaluation | None = None
    """On the test split, else on the validation split. None if this process did not finish the run."""
    comparison: Comparison | None = None
    """With the run that it was fine-tuned from, on images that neither has seen."""
    least_ordinary: tuple[tuple[Path, float], ...] = ()
    """For a model of good parts: the images least like the rest, with their scores. From 0.5 a part fails."""
