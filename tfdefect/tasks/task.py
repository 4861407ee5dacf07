"""What the host needs to know of a kind of network."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from tfdefect.artifacts.description import Spec
from tfdefect.tasks.findings import Findings
from tfdefect.tasks.outputs import Tile

Shape = Literal["box", "mask"]
Decoder = Callable[[Iterable[Tile], Spec, int, int, Mapping[str, float]], Findings]
"""From an image's tiles, the description, its width and height, and each class's least score that has an effect."""


@dataclass(frozen=True, kw_only=True)
class Task:
    outputs: tuple[str, ...]
    """What the stage `inspect` must give."""
    decode: Decoder
    labels: tuple[str, ...]
    """The kinds of label that it learns from, the poorest first."""
    shapes: tuple[Shape, ...] = ()
    """What its defects have. Regions and counts need a box, and size limits a mask."""
    ranked: bool = False
    """Whether its candidates overlap and are scored by rank, as in AP; else each pixel or image has one answer."""
    names_classes: bool = True
    """False if it learns from good parts alone, and calls every defect `unknown`."""
    headline: str
    """The key of its leading score in an evaluation."""
    least_side: float = 4.0
    """The side in input pixels that four defects in five must keep when an image shrinks."""
