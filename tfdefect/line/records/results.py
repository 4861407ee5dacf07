"""From a record's JSON back to what was found."""

from typing import Any

from pycocotools.mask import decode

from tfdefect.core.defects import Defect, Mask
from tfdefect.inspection import Result
from tfdefect.line.records.database import Record
from tfdefect.tasks.findings import Findings

NO_CLASS = "unusual image"


def leading_class(record: Record) -> str | None:
    """What a part was rejected for, as the Pareto chart counts it."""
    if record["verdict"] in ("pass", "error"):
        return None
    deciding = [defect for defect in record["defects"] if defect["effect"] == record["verdict"]]
    return deciding[0]["label"] if deciding else NO_CLASS


def as_defect(entry: dict[str, Any]) -> Defect:
    mask = Mask.of(decode(entry["mask"])) if "mask" in entry else None
    return Defect(entry["label"], tuple(entry["box"]) if "box" in entry else None, mask, entry["score"])


def as_result(record: Record, inspector: dict[str, Any]) -> Result:
    """Enough of the result to draw it. A heat map is not stored."""
    defects, pixel = tuple(map(as_defect, record["defects"])), inspector["mm_per_pixel"]
    return Result(
        record["image"],
        record["verdict"],
        tuple(record["reasons"]),
        record["inspector"],
        defects=defects,
        findings=record["width"] and Findings(record["width"], record["height"], record["score"], defects),
        pixel=pixel and tuple(pixel),
        effects=tuple(defect["effect"] for defect in record["defects"]),
    )
