"""The description that travels with every model: all that a host needs besides the network itself."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from tfdefect.core.errors import TfdefectError

FORMAT_VERSION = 2

TaskName = Literal["classify", "segment", "detect", "instances", "anomaly"]
Side = Annotated[int, Meta(ge=8, le=8192)]
Threshold = Annotated[float, Meta(ge=0, le=1)]


class Input(Struct, frozen=True):
    """How an image becomes the network's input, [height, width, channels]."""

    height: Side
    width: Side
    channels: Literal[1, 3]
    bits: Annotated[int, Meta(ge=8, le=16)] = 8
    """8 means uint8. More means uint16 with the values as the camera stored them, white being 2**bits − 1."""
    tiled: bool = False
    """Whether an image is cut into tiles at its own resolution, or stretched whole to the input size."""
    overlap: Annotated[int, Meta(ge=0)] = 0
    """The least number of pixels that neighbouring tiles share."""
    largest: tuple[int, int] = (0, 0)
    """The greatest height and width among the training images."""
    heights: tuple[float, float] | None = None
    """For float height maps: the heights that become the levels 1 and 65535. Level 0 is a hole."""


class Thresholds(Struct, frozen=True):
    """A defect fails the part if its score is at least `fail[label]`, else sends it to review from `review[label]`."""

    fail: dict[str, Threshold]
    review: dict[str, Threshold] = field(default_factory=dict)
    max_escape: float | None = None
    max_overkill: float | None = None
    escape_cost: float = 5.0
    """With the two limits, the aim that the thresholds were fitted to; an export refits to the same aim."""
    notes: list[str] = field(default_factory=list)
    """What limits the fit, such as a lack of clean images."""
    fitted_on: list[str] = field(default_factory=list)
    """Digests of the images that they were fitted on."""
    clean_scores: list[float] = field(default_factory=list)
    """Up to 200 evenly ranked scores of the clean images among them, in order, against which a line sees drift."""
    rules: dict[str, Any] | None = None
    """The rules that they were fitted under, where those were given apart from the model."""


class Seen(Struct, frozen=True):
    """Digests of the images that made the model, so that they are never scored as new."""

    trained: list[str] = field(default_factory=list)
    tuned: list[str] = field(default_factory=list)
    """Images that chose the weights or the thresholds."""
    strays: list[str] = field(default_factory=list)
    """Images among those that were given as good and left out as unlike the rest. Fine-tuning leaves them out too."""


class Lineage(Struct, frozen=True):
    """What an export came from, by which the next export tells whether it was calibrated since."""

    weights: str
    """SHA-256 of the run's weights file."""
    run_thresholds: str
    thresholds: str
    """Digests of the run's thresholds and of the export's, when it was made."""


class Spec(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    network: str
    task: TaskName
    classes: list[str]
    """The defect classes, in the order of the network's outputs."""
    knows_clean: bool = True
    """False for a classifier that saw no clean image: it names the defect, and cannot pass a part."""
    input: Input
    thresholds: Thresholds
    gate: Threshold | None = None
    """The stage `inspect` runs only on the tiles whose `defective` output is at least this."""
    evidence: bool = False
    """Whether the output `evidence` gives the defects their scores, in place of the network that finds their shapes."""
    max_ms: float | None = None
    """The time that the line allows for a part, if the model was chosen for one."""
    guard: Threshold | None = None
    """The score from which a region unlike all that the model was shown counts, as `unknown`. None without a guard."""
    camera: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The ordinary range of each frame statistic; a frame outside one goes to review."""
    rules: dict[str, Any] | None = None
    """Rules stored with the model, complete in themselves."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The data options of training that concern classes (clean, dropped, merged), so that scoring reads alike."""
    seen: Seen = field(default_factory=Seen)
    weights: str = ""
    """SHA-256 of the stored network: a run's weights file, a .tflite's flatbuffer, or a SavedModel's source run."""
    lineage: Lineage | None = None

    def with_thresholds(self, thresholds: Thresholds) -> "Spec":
        """Set the gate too. A defect scores no more than its tile, so a gate at the lowest threshold loses none."""
        lowest = min(0.5, *thresholds.fail.values(), *thresholds.review.values())
        return msgspec.structs.replace(self, thresholds=thresholds, gate=None if self.gate is None else lowest)


class _Header(Struct):
    format_version: int


def encode_spec(spec: Spec) -> bytes:
    return msgspec.json.format(msgspec.json.encode(spec), indent=1)


def decode_spec(content: bytes | str, source: object) -> Spec:
    """Parse a description; `source` names where it came from in errors."""
    try:
        version = msgspec.json.decode(content, type=_Header).format_version
        if version > FORMAT_VERSION:
            raise TfdefectError(
                f"{source} has format version {version}, and this tfdefect reads up to {FORMAT_VERSION}. "
                "Upgrade tfdefect."
            )
        spec = msgspec.json.decode(content, type=Spec)
    except msgspec.DecodeError as error:
        raise TfdefectError(f"{source} is damaged: its description cannot be read ({error}).") from error
    if not spec.classes or set(spec.thresholds.fail) != set(spec.classes):
        raise TfdefectError(f"{source} is damaged: its thresholds do not match its classes.")
    return spec
