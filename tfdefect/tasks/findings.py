"""What a task's decoder gives."""

from dataclasses import dataclass, field

import numpy as np

from tfdefect.core.defects import Defect


@dataclass(frozen=True, slots=True)
class Findings:
    """What the network saw in one image, before any threshold or rule."""

    width: int
    height: int
    score: float
    """How likely the image is to be defective."""
    defects: tuple[Defect, ...]
    """Every candidate, however weak, strongest first. A classifier gives one for each class."""
    doubts: tuple[str, ...] = ()
    """Why the frame is unlike the training images, if it is."""
    class_scores: dict[str, float] = field(default_factory=dict)
    """A classifier's probability of each defect class; what is left to 1 is that of a clean part."""
    heat: np.ndarray | None = None
    """A classifier's coarse map, 0 to 1, of where it saw its defect; it covers the whole image."""
    unknown: tuple[Defect, ...] = ()
    """The guard's regions that no known class explains, with boxes and masks, however weak, strongest first."""
    cut_off: float = 0.0
    """If a detector's output was full, the highest score that a candidate left out of it may have."""
