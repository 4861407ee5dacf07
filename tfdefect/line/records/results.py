"""From what was found to a record's JSON, and back."""

from dataclasses import replace
from typing import Any

import numpy as np

from tfdefect.core.defects import Defect, Mask
from tfdefect.inspection import Result
from tfdefect.line.records.database import Record
from tfdefect.tasks.findings import Findings

NO_CLASS = "unusual image"
MOST_DEFECTS = 200
EFFECTS = "fail", "review", "tolerated"


def as_line(result: Result) -> dict[str, Any]:
    """`predict`'s JSON. A spoilt frame may show thousands of specks, and measuring them all would stop the line."""
    if (surplus := len(result.defects) - MOST_DEFECTS) <= 0:
        return result.as_json()
    listed = sorted(sorted(range(len(result.defects)), key=lambda at: EFFECTS.index(result.effects[at]))[:MOST_DEFECTS])
    fewer = replace(
        result,
        defects=tuple(result.defects[at] for at in listed),
        effects=tuple(result.effects[at] for at in listed),
        guard_regions=sum(at >= len(result.defects) - result.guard_regions for at in listed),
    )
    return fewer.as_json() | {"defects_left_out": surplus}


def leading_class(result: Result) -> str | None:
    """What a part was rejected for, as the Pareto chart counts it."""
    if result.verdict == "pass" or result.findings is None:
        return None
    deciding = (each for each, effect in zip(result.defects, result.effects, strict=True) if effect == result.verdict)
    return NO_CLASS if result.findings.doubts else next((defect.label for defect in deciding), NO_CLASS)


def as_mask(text: str, height: int) -> Mask:
    """The reverse of `coco_counts`. The COCO libraries would fill an array of the whole scan for each defect."""
    counts, value, shift = list[int](), 0, 0
    for code in (ord(letter) - 48 for letter in text):
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            counts.append(value - (bool(code & 16) << shift) + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    counts = counts[: len(counts) // 2 * 2] or [0, 0]  # up to its last pixel
    left, counts[0] = divmod(counts[0], height)
    flags = np.repeat([False, True] * (len(counts) // 2) + [False], [*counts, -sum(counts) % height])
    return Mask.of(flags.reshape(-1, height).T, left)


def as_defect(entry: dict[str, Any]) -> Defect:
    mask = as_mask(entry["mask"]["counts"], entry["mask"]["size"][0]) if "mask" in entry else None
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
