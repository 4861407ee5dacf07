"""What every label format is read into."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tfdefect.core.defects import Defect, Mask

Split = Literal["train", "val", "test"]
LabelKind = Literal["classes", "boxes", "masks", "instances"]
"""From poorest to richest. With `masks`, each connected region of a class is one defect."""


@dataclass(frozen=True, slots=True)
class Sample:
    """One labelled image. Pixels stay on disk; `tfdefect.core.images.read_image(sample.path)` gives them."""

    path: Path
    width: int
    height: int
    channels: int
    """1 if the pixels are grey, however the file stores them, else 3."""
    bits: int
    """8 for uint8 pixels; for uint16, the bits that the largest value needs (9 to 16)."""
    digest: str
    """`tfdefect.core.images.digest` of the pixels."""
    split: Split
    defects: tuple[Defect, ...]
    """Empty for a clean image."""
    ignore: Mask | None = None
    """Pixels that count neither in the loss nor in the scores."""
    part: str = ""
    """What `--group-by` found in its path: photos of one part share it. Empty if the photo is a part of its own."""
    heights: tuple[float, float] | None = None
    """The lowest and highest point of a height map."""

    @property
    def labels(self) -> list[str]:
        return sorted({defect.label for defect in self.defects})


@dataclass(frozen=True)
class Dataset:
    root: Path
    format: str
    kind: LabelKind
    classes: list[str]
    """The defect classes that occur, sorted. A clean class is not among them."""
    samples: list[Sample]
    own_splits: frozenset[Split] = frozenset()
    """The splits that the files themselves define; the others were drawn by seed."""
    notes: list[str] = field(default_factory=list)
    """What the user should be told about how the data was read."""
    split_note: str = ""
    """The one account of how the images were split."""
    roots: tuple[Path, ...] = ()
    """Every folder that was read. `root` is the first."""
    reading: dict[str, Any] = field(default_factory=dict)
    """How it was read and split, for a model to store. See `datasets.memory`."""

    def split(self, name: Split) -> list[Sample]:
        return [sample for sample in self.samples if sample.split == name]
