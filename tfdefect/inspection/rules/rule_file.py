"""A line's acceptance rules, read from a TOML file or from a model."""

import math
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from tfdefect.artifacts.description import Spec, Threshold
from tfdefect.core import images
from tfdefect.core.defects import UNKNOWN, Mask
from tfdefect.core.errors import TfdefectError
from tfdefect.inspection.rules.regions import Regions, Stencil
from tfdefect.tasks import TASKS

Table = TypeVar("Table", bound=Struct)
Limit = Annotated[float, Meta(ge=0, le=1e12)]
Pitch = Annotated[float, Meta(ge=1e-9, le=1e6)]
# Not a tuple: one in a union with a bounded float crashes msgspec 0.23 at the next garbage collection.
Pitches = Annotated[list[Pitch], Meta(min_length=2, max_length=2)]


class Scale(Struct, frozen=True, forbid_unknown_fields=True):
    x: Pitch
    y: Pitch


class ClassRule(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    ignore: bool = False
    min_score: Threshold | None = None
    """Takes the place of the model's thresholds for the class."""
    max_count: Annotated[int, Meta(ge=0)] | None = None
    max_length_mm: Limit | None = None
    max_width_mm: Limit | None = None
    max_area_mm2: Limit | None = None
    max_length_px: Limit | None = None
    max_width_px: Limit | None = None
    max_area_px: Limit | None = None

    def __post_init__(self) -> None:
        if self.ignore and (self.size_limits() or self.min_score is not None or self.max_count is not None):
            raise ValueError("A class is either ignored or has limits, not both")

    def threshold(self, calibrated: float) -> float:
        return math.inf if self.ignore else calibrated if self.min_score is None else self.min_score

    def size_limits(self) -> list[tuple[str, str, float]]:
        """The quantity, unit and value of each limit on a defect's size."""
        limits = (
            ("length", "mm", self.max_length_mm),
            ("width", "mm", self.max_width_mm),
            ("area", "mm²", self.max_area_mm2),
            ("length", "px", self.max_length_px),
            ("width", "px", self.max_width_px),
            ("area", "px", self.max_area_px),
        )
        return [(quantity, unit, value) for quantity, unit, value in limits if value is not None]


class GuardRule(ClassRule, frozen=True):
    fail: bool = False
    """Whether the guard's regions fail the part, where they would send it to review."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ignore and self.fail:
            raise ValueError("The guard is either ignored or fails parts, not both")


NO_RULE = ClassRule()


class Rules(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    mm_per_pixel: Pitch | Pitches | Scale | None = None
    classes: dict[str, ClassRule] = field(default_factory=dict)
    regions: Regions | None = None
    guard: GuardRule = GuardRule()
    any_size: bool = False
    """Whether frames of any size and shape are expected, so that none goes to review for it."""

    def __post_init__(self) -> None:
        for label, rule in [*self.classes.items(), (UNKNOWN, self.guard)]:
            if self.mm_per_pixel is None and any(unit != "px" for _, unit, _ in rule.size_limits()):
                raise ValueError(f"The limits of {label!r} are in millimetres, so mm_per_pixel must stand at the top")

    def of(self, label: str) -> ClassRule:
        return self.classes.get(label, NO_RULE)

    @property
    def pixel(self) -> tuple[float, float] | None:
        """A pixel's sides in millimetres, x first."""
        scale = self.mm_per_pixel
        if isinstance(scale, Scale):
            return scale.x, scale.y
        if isinstance(scale, list):
            return scale[0], scale[1]
        return None if scale is None else (scale, scale)

    def check(self, spec: Spec) -> None:
        """Raise if a rule names a class that the model lacks, or something that it cannot measure."""
        problems, shapes = [], TASKS[spec.task].shapes
        for label, rule in self.classes.items():
            if label not in spec.classes:
                problems.append(f"it has no class {label!r}, only {', '.join(map(repr, spec.classes))}")
                problems[-1] += " (the guard's rules go under [guard])" * (label == UNKNOWN)
            if rule.size_limits() and "mask" not in shapes:
                quantity = rule.size_limits()[0][0]
                problems.append(
                    f"it gives no masks, so it cannot measure the {quantity} of {label!r} (a segmenter can)"
                )
            if rule.max_count is not None and "box" not in shapes:
                problems.append(f"it is a classifier, so it cannot count {label!r}")
        if self.regions and "box" not in shapes:
            problems.append("it is a classifier, so it cannot tell in which region a defect lies")
        height, width = spec.input.largest
        fixed = width and not (spec.input.tiled or self.any_size)
        if fixed and self.regions and not Regions(ignore=self.regions.ignore).leave_anything(width, height):
            problems.append(f"the regions leave nothing to inspect in its frames of {width}×{height}")
        if spec.guard is None and self.guard != GuardRule() and not self.guard.ignore:
            problems.append("it has no guard" + f" (use [classes.{UNKNOWN}])" * (UNKNOWN in spec.classes))
        if problems:
            raise TfdefectError(f"The rules do not fit this {spec.network} model: {'; '.join(problems)}.")

    def stored(self) -> dict[str, Any]:
        """Plain data for `Spec.rules`, with the mask files' pixels inside."""
        return msgspec.json.decode(msgspec.json.encode(self, order="deterministic"))


def parse_rules(content: dict[str, Any], source: object) -> Rules:
    def convert(table: object, kind: type[Table], place: str) -> Table:
        try:
            return msgspec.convert(table, kind)
        except msgspec.ValidationError as error:
            message = str(error).replace("`$.", "`").replace("Object contains unknown field", "Unknown key")
            if message.startswith("Unknown key") and " - at " not in message:
                message += f". The keys there are {', '.join(kind.__struct_fields__)}"
            raise TfdefectError(f"{source}{place}: {message}.") from error

    # The inner tables go first, so that an error can name its table.
    if isinstance(classes := content.get("classes"), dict):
        for label, table in classes.items():
            convert(table, ClassRule, f", [classes.{label}]")
    convert(content.get("regions") or {}, Regions, ", [regions]")
    convert(content.get("guard") or {}, GuardRule, ", [guard]")
    return convert(content, Rules, "")


def read_rules(path: Path | str) -> Rules:
    path = Path(path)
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise TfdefectError(f"Cannot read the rules {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise TfdefectError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except ValueError as error:
        raise TfdefectError(f"{path} is not valid TOML: {error}.") from error
    except RecursionError as error:
        raise TfdefectError(f"{path} is nested too deeply to be a rules file.") from error
    regions = content.get("regions")
    for key in "inspect_mask", "ignore_mask":
        if isinstance(regions, dict) and isinstance(regions.get(key), str):
            regions[key] = _read_stencil(path.parent / regions[key].replace("\\", "/"))
    return parse_rules(content, path)


def _read_stencil(path: Path) -> Stencil:
    """The brighter half of a file's values is the region, so 0/1, 0/255 and soft edges read alike."""
    values = images.read_image(path).max(2)
    return Stencil(values.shape, Mask.of(values > values.max() // 2))
