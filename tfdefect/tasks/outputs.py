"""What a back end gives, and for which part of an image."""

from dataclasses import dataclass

import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.errors import TfdefectError

Outputs = dict[str, np.ndarray]
"""A back end's outputs for one frame, without the batch axis. A tile that the gate skipped has only the gate's."""
Extent = tuple[int, int, int, int]
"""Left, top, right and bottom in whole pixels."""


@dataclass(frozen=True, slots=True)
class Tile:
    """What the network gave for one part of an image."""

    extent: Extent
    """The pixels that its input spanned. A padded tile reaches past the image."""
    block: Extent
    """The part that no later view covers. Blocks partition the image."""
    outputs: Outputs

    @property
    def defective(self) -> float | None:
        """How likely the whole tile is to be defective, if the network says."""
        return self.outputs["defective"].item() if "defective" in self.outputs else None


def tile_score(peak: float, defective: float | None) -> float:
    """A score, from a peak probability and the `defective` output of its tile, if there is one.

    A tile that the gate skipped has the peak 0, so the floor is what keeps clean images in order.
    """
    return peak if defective is None else max(peak, 1 / 256) * defective


def expect_classes(found: int, spec: Spec) -> None:
    if found != len(spec.classes):
        raise TfdefectError(f"The network gives {found} classes, and its description names {len(spec.classes)}.")
