"""What a model makes its targets from."""

from dataclasses import dataclass

import numpy as np

from tfdefect.core.defects import Defect, Mask


@dataclass(frozen=True)
class Example:
    """A crop or a whole frame, with its labels in its own pixels."""

    pixels: np.ndarray
    """Float32 [height, width, channels], in the image's own range of values."""
    defects: list[Defect]
    ignore: Mask | None = None
