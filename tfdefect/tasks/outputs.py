"""What a back end gives, and for which part of an image."""

from dataclasses import dataclass

import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.errors import TfdefectError

Outputs = dict[str, np.ndarray]
"""A back end's outputs for one frame, without the batch axis. A tile that the gate skipped has only `defective`."""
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


def expect_classes(found: int, spec: Spec) -> None:
    if found != len(spec.classes):
        raise TfdefectError(f"The network gives {found} classes, and its description names {len(spec.classes)}.")
