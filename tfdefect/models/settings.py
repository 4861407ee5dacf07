"""The types of a recipe, which holds every setting of a run. Needs no TensorFlow."""

from collections.abc import Collection, Sequence
from typing import Annotated, ClassVar, Final, Literal

from msgspec import Meta, Struct, field

from tfdefect.artifacts.description import Input
from tfdefect.artifacts.migrations import RECIPE_VERSION
from tfdefect.datasets.options import DataOptions
from tfdefect.datasets.sample import Sample

NO_WEIGHTS = "", "none"
MOBILENET: Final = "mobilenet"
RESNET_WIDTHS = 64, 128, 256, 512
WIDE = 256
"""The width from which a layer gains by bfloat16 on a CPU."""

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Side = Annotated[int, Meta(ge=0, le=4096, multiple_of=32)]
Size = Annotated[int, Meta(ge=1)]
Sizes = Annotated[list[Size], Meta(min_length=1)]
Encoder = Count | Literal["mobilenet"]
"""0 for a network's own, the depth of a standard ResNet, or MOBILENET."""


class Settings(Struct, forbid_unknown_fields=True):
    """A table of a recipe."""


class NetworkSettings(Settings):
    own_encoder: ClassVar[tuple[str, ...]] = ()
    """The keys that mean nothing once a published encoder has taken the place of its own."""

    def choices(self) -> list[str]:
        """What a run says of the structure that it built, where that depends on the data."""
        return []

    def gains_by_bfloat16(self) -> bool:
        return False

    def fits(self, encoder: Encoder) -> bool:
        """Whether it can start from the weights of that encoder."""
        return False

    def adopt(self, encoder: Encoder, asked: bool, stated: Collection[str]) -> None:
        """Make room for those weights. The user may have `asked` for them, and has `stated` some of these keys."""


class EncoderNetwork(NetworkSettings):
    """A network whose encoder a published one can replace."""

    encoder: Encoder
    widths: Sizes

    def gains_by_bfloat16(self) -> bool:
        return self.encoder not in (0, MOBILENET) or max(self.widths) >= WIDE

    def fits(self, encoder: Encoder) -> bool:
        return self.encoder in (0, encoder)

    def adopt(self, encoder: Encoder, asked: bool, stated: Collection[str]) -> None:
        self.encoder = self.encoder or encoder


class InputSettings(Settings):
    mode: Literal["auto", "whole", "tiles"] = "auto"
    height: Side = 0
    width: Side = 0
    side: Side = 256
    """What an automatic size aims at: a whole image gets about side² pixels, and a tile has this side."""
    exact: bool = False
    """Whether the input is side × side whatever the images' size and shape, as where a paper names its size."""
    detail: Amount = 0.0
    """A detector's input has up to this many times the least resolution that keeps its defects visible."""
    overlap: Count = 32
    channels: Literal[0, 1, 3] = 0
    bits: Annotated[int, Meta(ge=0, le=16)] = 0
    normalise: Literal["dataset", "exposure", "contrast"] = "dataset"
    median: bool = False
    mean: Amount = 0.0
    deviation: Amount = 0.0


class TrainSettings(Settings):
    optimizer: Literal["adam", "muon", "sgd"] = "adam"
    learning_rate: Annotated[float, Meta(gt=0)] = 4e-3
    final_share: Share = 0.01
    warm_up: Share = 0.04
    """The share of training over which the rate rises to its peak."""
    clip_norm: Amount = 10.0
    """The greatest length of all gradients together; 0 for no limit."""
    beta2: Annotated[float, Meta(ge=0, lt=1)] = 0.99
    weight_decay: Amount = 0.0
    l2: Amount = 0.0
    batch: Annotated[int, Meta(ge=2, le=4096)] = 16
    crop: Side = 0
    """Train on crops of at most this side; 0 takes the whole input."""
    clean_share: Share = 0.25
    frozen_stages: Annotated[int, Meta(ge=0, le=4)] = 2
    encoder_rate: Share = 0.25
    """The learning rate of pretrained layers, as a share of the others'."""
    precision: Literal["auto", "float32", "mixed_bfloat16"] = "auto"
    xla: Literal["auto", "on", "off"] = "auto"
    checkpoint_seconds: Amount = 30.0


class AugmentSettings(Settings):
    flip: bool = True
    transpose: Share = 0.0
    rotate: Annotated[float, Meta(ge=0, le=180)] = 0.0
    scale: Annotated[float, Meta(ge=0, le=1)] = 0.15
    stretch: Share = 0.0
    """As `scale`, but for the width and the height apart."""
    shift: Share = 0.05
    brightness: Share = 0.2
    contrast: Share = 0.2
    paste: Share = 0.0


class ScreenSettings(Settings):
    encoder: Literal["auto", "off", "filters", "mobilenet-v2", "dinov2"] = "auto"
    pretrained: str = ""
    """The encoder's weights, if not its usual ones."""
    max_ms: Amount = 0.0
    height: Annotated[int, Meta(ge=0, le=4096)] = 0
    width: Annotated[int, Meta(ge=0, le=4096)] = 0
    deviation: Amount = 0.0
    blocks: Annotated[int, Meta(ge=1, le=12)] = 12
    """How many of DINOv2's are used."""
    depth: Literal["auto", "full", "shallow"] = "auto"
    """A shallow memory reads only the encoder's finest map, so that without heads the later layers need not run."""
    patches: Annotated[int, Meta(ge=2, le=16384)] = 1024
    dimensions: Size = 128
    heads: Annotated[int, Meta(ge=0, le=10)] = 3
    """Each leaves out one fold of the images."""
    head_width: Size = 32
    steps: Size = 400

    def __post_init__(self) -> None:
        if self.heads == 1:
            raise ValueError("heads must be 0, or at least 2: each scores the images that the others learn from")


class Recipe(Settings, kw_only=True):
    """A paper's subclass gives `network`, `loss` and `boxes` their types."""

    builds: ClassVar[str] = "network"
    """The table that its builder takes."""
    version: int = RECIPE_VERSION
    model: str
    size: Literal["edge", "paper"] = "edge"
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    minutes: Amount = 10.0
    epochs: Count = 0
    pretrained: str = "none"
    data: DataOptions = field(default_factory=DataOptions)
    input: InputSettings = field(default_factory=InputSettings)
    network: NetworkSettings = field(default_factory=NetworkSettings)
    loss: Settings = field(default_factory=Settings)
    boxes: Settings = field(default_factory=Settings)
    train: TrainSettings = field(default_factory=TrainSettings)
    augment: AugmentSettings = field(default_factory=AugmentSettings)
    screen: ScreenSettings = field(default_factory=ScreenSettings)

    @property
    def is_pretrained(self) -> bool:
        return self.pretrained not in NO_WEIGHTS

    def use_runs(self, count: int) -> None:
        """The time allowed for a part lets the network run so often on each frame."""

    def fit_to(self, samples: Sequence[Sample], size: Input, classes: list[str]) -> None:
        """Choose from the training images what the paper's own tables leave open."""
