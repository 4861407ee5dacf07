"""Predictions as LabelMe files, to be corrected there and then trained on."""

import base64
import filecmp
import hashlib
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import UNKNOWN, Box, Defect, Mask
from tfdefect.core.drawing import cover
from tfdefect.core.files import write_bytes
from tfdefect.inspection.result import Result
from tfdefect.inspection.rules.breaches import identity
from tfdefect.inspection.writers.places import mirror
from tfdefect.tasks import TASKS
from tfdefect.tasks.findings import Findings

OWN_KEY = "tfdefect"


def proposed(result: Result, findings: Findings, shapes: Sequence[str]) -> list[Defect]:
    """A result's defects as labels of one kind. A part that did not pass has at least one, so it is never clean."""
    defects = list(result.defects)
    if not defects and result.verdict != "pass":
        defects = [Defect(UNKNOWN, (0, 0, findings.width, findings.height))]
    for index, defect in enumerate(defects):
        if "box" not in shapes:
            defects[index] = replace(defect, box=None, mask=None)
        elif "mask" not in shapes:
            defects[index] = replace(defect, mask=None)
        elif defect.box and not (defect.mask and defect.mask.area):
            defects[index] = replace(defect, mask=_solid(defect.box, findings))
    return defects


def _solid(box: Box, findings: Findings) -> Mask:
    left, top, right, bottom = cover(np.array(box), findings.width, findings.height)
    return Mask.of(np.ones((bottom - top, right - left), bool), left, top)


def labelme_json(
    image_name: str, width: int, height: int, defects: Iterable[Defect], flags: Mapping[str, bool] | None = None
) -> bytes:
    """Masks become polygons, boxes rectangles, and defects without a place raised flags."""
    return _encode(_record(image_name, width, height, defects, flags))


def _encode(record: dict[str, Any]) -> bytes:
    return json.dumps(record, indent=1).encode()


def _record(
    image_name: str, width: int, height: int, defects: Iterable[Defect], flags: Mapping[str, bool] | None
) -> dict[str, Any]:
    shapes, raised = [], dict(flags or {})
    for number, defect in enumerate(defects):
        if defect.box is None:
            raised[defect.label] = True
            continue
        corners = np.reshape(defect.box, (2, 2)).round(2).tolist()
        parts = (
            _outlines(defect.mask)
            if defect.mask and defect.mask.area
            else [{"shape_type": "rectangle", "points": corners}]
        )
        group = number if len(parts) > 1 else None
        shapes += [{"label": defect.label, **part, "group_id": group, "flags": {}} for part in parts]
    image = {"imagePath": image_name, "imageData": None, "imageHeight": height, "imageWidth": width}
    return {"version": "5.4.1", "flags": raised, "shapes": shapes, **image}


def _outlines(mask: Mask) -> list[dict[str, Any]]:
    """LabelMe's corners are pixels, and its polygons include their outlines."""
    solid = mask.pixels.view(np.uint8)
    contours, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = cv2.drawContours(np.zeros_like(solid), contours, -1, (1,), cv2.FILLED)
    if (
        np.count_nonzero(filled) > 1.05 * mask.area or min(map(len, contours)) < 3
    ):  # no polygon has holes, or two corners
        corners = [[mask.x, mask.y], [mask.x + mask.width - 1, mask.y + mask.height - 1]]
        patch = base64.b64encode(cv2.imencode(".png", solid * np.uint8(255))[1].tobytes()).decode()
        return [{"shape_type": "mask", "points": corners, "mask": patch}]
    shapes = []
    for contour in contours:  # few enough corners to drag, and no coarser than a fraction of the thickness
        thickness = 2 * cv2.contourArea(contour) / cv2.arcLength(contour, True)
        points = cv2.approxPolyDP(contour, min(thickness / 8, 1.5), True)[:, 0] + (mask.x, mask.y)
        shapes.append({"shape_type": "polygon", "points": points.tolist()})
    return shapes


def _digest(record: dict[str, Any]) -> str:
    return hashlib.sha256(_encode({key: value for key, value in record.items() if key != OWN_KEY})).hexdigest()[:16]


def _notes(path: Path) -> dict[str, bool]:
    """Of a file that was written here: whether it is `untouched` since, and whether its image is a `copy`."""
    try:
        record = json.loads(path.read_bytes())
        return {"untouched": record[OWN_KEY]["digest"] == _digest(record), "copy": record[OWN_KEY]["copy"]}
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}


class LabelMe:
    """A folder of images, each with its JSON file beside it. One that a person has made or changed is kept."""

    def __init__(self, folder: Path, sources: list[Path], spec: Spec) -> None:
        self.classes, self.shapes = spec.classes, TASKS[spec.task].shapes
        self._least = spec.thresholds.fail
        self._images = mirror("labelme", folder, sources, None, self._is_same)

    @staticmethod
    def made(path: Path) -> bool:
        return _notes(path.with_suffix(".json")).get("copy", False)

    @staticmethod
    def _is_same(file: Path, image: Path) -> bool:
        return image.is_file() and filecmp.cmp(file, image, shallow=False)

    def write(self, result: Result) -> None:
        source, image, findings = Path(result.image), self._images[result.image], result.findings
        target = image.with_suffix(".json")
        if target.exists() and not _notes(target).get("untouched"):
            logging.getLogger(__name__).info("%s holds a person's labels, and is kept.", target)
        elif findings is None:
            target.unlink(missing_ok=True)
        else:
            flags = (
                None
                if self.shapes
                else {"good": not result.defects and result.verdict == "pass"} | dict.fromkeys(self.classes, False)
            )
            # What the rules overlook is on the part all the same, and must not be learnt as clean.
            listed = set(map(identity, result.defects))
            reached = {identity(d): d for d in reversed(findings.defects) if d.box and d.score >= self._least[d.label]}
            overlooked = tuple(defect for key, defect in reached.items() if key not in listed)
            defects = proposed(replace(result, defects=result.defects + overlooked), findings, self.shapes)
            record = _record(image.name, findings.width, findings.height, defects, flags)
            if not image.exists():
                write_bytes(image, source.read_bytes())
            notes = {"digest": _digest(record), "copy": not image.samefile(source)}
            write_bytes(target, _encode(record | {OWN_KEY: notes}))
