"""The reviewed images as a LabelMe data set, which `train` reads."""

import logging
import os
import shlex
import shutil
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tfdefect.core.defects import UNKNOWN, Defect
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import atomic
from tfdefect.core.terminal import printable
from tfdefect.datasets.formats.labelme import IGNORE
from tfdefect.inspection.writers.labelme import labelme_json
from tfdefect.line.records.database import Record, find_inspector, kept_image, reading
from tfdefect.line.records.listing import read_records
from tfdefect.line.records.results import as_defect

logger = logging.getLogger(__name__)


@dataclass
class Written:
    folder: Path
    aside: Path
    """Where the bad parts go in which the inspector found no region."""
    outlined: bool
    good: int = 0
    bad: Counter[str] = field(default_factory=Counter)
    to_outline: int = 0

    def as_text(self) -> str:
        bad = "".join(f", {count} {label}" for label, count in sorted(self.bad.items()))
        lines = [f"{self.folder}: {self.good} good{bad}."]
        if self.outlined and self.bad:
            lines.append("The shapes are the inspector's own. Open the folder in LabelMe, and correct them.")
        if self.to_outline:
            lines.append(
                f"{self.aside}: {self.to_outline} bad, with no region found. These teach the most. Outline each defect "
                f"in LabelMe, and move the image and its .json into {self.folder}."
            )
        lines.append(f"Next: tfdefect train {shlex.quote(str(self.folder))} --from RUN")
        return "\n".join(map(printable, lines))


def write_reviewed(folder: Path | str, out: Path | str, **filters: object) -> Written:
    """Write the reviewed images of a folder of records to `out`. The keywords are those of `read_records`."""
    folder, out = Path(folder), Path(out)
    reviews = read_records(folder, **filters | {"reviewed": True})  # type: ignore[arg-type]
    # An image that was judged twice counts once, with the latest word on it.
    records = {each["image_sha256"]: each for each in sorted(reviews, key=lambda each: each["review"]["time"])}
    images = [(each, path) for each in records.values() if (path := kept_image(folder, each["kept"]))]
    if not images:
        raise TfdefectError(f"{folder} has no such reviewed image. Review parts on the page of `tfdefect serve`.")
    if len(images) < len(records):
        logger.warning(f"{len(records) - len(images)} reviewed parts are left out, since their images are not kept.")
    with reading(folder) as database:
        newest = max(records.values(), key=lambda each: each["id"])
        outlined = bool(find_inspector(database, newest["inspector"])["shapes"])
    written = Written(out, Path(f"{os.path.abspath(out) if out.name in ('', '..') else out}-to-outline"), outlined)
    with ExitStack() as stack:
        drafts: dict[Path, Path] = {}

        def draft(target: Path) -> Path:
            if target not in drafts:
                if target.exists() and not (target.is_dir() and not any(target.iterdir())):
                    raise TfdefectError(f"{target} already exists, and may hold your corrections. Choose another name.")
                drafts[target] = stack.enter_context(atomic(target))
                drafts[target].mkdir()
            return drafts[target]

        draft(out)
        for record, source in images:
            label, shapes = record["review"]["label"], _shapes(record) if outlined else []
            aside = outlined and label and not shapes
            image = draft(written.aside if aside else out) / f"record-{record['id']:08}{source.suffix}"
            shutil.copyfile(source, image)
            # A class with no shape is a flag, which a segmenter or a detector refuses, and never reads as clean.
            flags = {} if shapes or (outlined and not label) else {label or "good": True}
            image.with_suffix(".json").write_bytes(
                labelme_json(image.name, record["width"], record["height"], shapes, flags)
            )
            if aside:
                written.to_outline += 1
            elif label:
                written.bad[label] += 1
            else:
                written.good += 1
    return written


def _shapes(record: Record) -> list[Defect]:
    found, label = [entry for entry in record["defects"] if "box" in entry], record["review"]["label"]
    if label is None:  # what the rules tolerate may be a true defect, and should not be learnt as background
        return [replace(as_defect(entry), label=IGNORE) for entry in found if entry["effect"] == "tolerated"]
    # An operator names one class. If the inspector found it too, its other classes are not contradicted.
    # If it did not, a tolerated defect may be the operator's under a wrong name, or another beside one that was missed.
    agreed = any(entry["label"] == label for entry in found)
    if not agreed and all(entry["effect"] == "tolerated" for entry in found):
        return []

    def name(entry: dict[str, Any]) -> str:
        if agreed and entry["label"] != UNKNOWN:
            return entry["label"]
        return IGNORE if entry["effect"] == "tolerated" else label

    return [replace(as_defect(entry), label=name(entry)) for entry in found]
