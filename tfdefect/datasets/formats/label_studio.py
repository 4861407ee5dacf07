"""Label Studio's JSON, JSON-MIN and CSV exports. Predictions and drafts are not labels."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from tfdefect.core.images import is_image
from tfdefect.datasets import names
from tfdefect.datasets.formats.cells import read_cells
from tfdefect.datasets.formats.label_studio_shapes import Region, classes_of, draw, place_of
from tfdefect.datasets.labels.shapes import LabelError
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import Entry, Log, mentions, read_text
from tfdefect.datasets.tree import Tree

Task = tuple[str, list[list[Region]], bool]
"""The image's address, each annotation's regions, and whether the task was skipped."""
_ABOUT = re.compile(r"id|annotation_id|annotator|\w+_at|lead_time|agreement|was_cancelled|")
_CHOICE = re.compile(r"(?i)choices?|labels?|class(es)?|category|defect\w*")
_JSON_SIGNS = (
    ['"data"', '"result"'],
    ['"data"', '"annotations"', '"predictions"'],
    ["annotation_id"],
    ["original_width"],
)
_TABLE_SIGNS = (
    ["annotator", "lead_time"],
    ["annotation_id", "/data/"],
    ['{""', 'labels""'],
    ['{""choices'],
    ["{", "original_width"],
)


def find(tree: Tree) -> list[Path]:
    files = tree.label_files(".json", ".csv", ".tsv")
    if files and not mentions(files[0], '"from_name"'):  # else a file for each task, which may be named like an image
        files = [file for file in files if names.fold(file.stem) not in tree.by_stem]
    files = list(filter(_is_export, files))
    return [file for file in files if file.suffix.lower() == ".json"] or files  # one project, exported in both forms


def _is_export(file: Path) -> bool:
    """COCO, or a table of boxes, may well have an `annotation_id` or an `original_width` too."""
    is_json = file.suffix.lower() == ".json"
    if is_json and mentions(file, '"category_id"', '"file_name"'):
        return False
    return any(mentions(file, *signs) for signs in (_JSON_SIGNS if is_json else _TABLE_SIGNS))


def read(tree: Tree, files: list[Path], log: Log) -> Iterator[Entry]:
    uploads = defaultdict(list)
    for photo in tree.photos:
        uploads[re.sub(r"[^-\w.]", "", photo.name.replace(" ", "_"))].append(photo)
    return Matcher(tree, log).listed_once(files, partial(_read_file, uploads))


def _read_file(uploads: dict[str, list[Path]], file: Path, matcher: Matcher) -> Iterator[Entry]:
    tasks, log = _tasks(file), matcher.log
    # In a project of choices, an annotation with no choice says nothing. In one of regions, it says "clean".
    regions = [region for _, annotations, _ in tasks for each in annotations for region in each]
    needs_choice = bool(regions) and not any(map(place_of, regions))
    if not regions and not matcher.tree.options.unlabelled_clean:
        raise LabelError("has no region or choice at all. If every image is a good part, add --unlabelled-clean.")
    found, split = defaultdict[Path, list[list[Region]]](list), names.named_split(file.stem)
    for address, annotations, skipped in tasks:
        with log.guard(file):
            if photo := matcher.listed(file, _written_path(address, uploads, matcher.tree), split):
                found[photo] += [each for each in annotations if not needs_choice or any(map(classes_of, each))]
                if skipped and not annotations:
                    log.leave_out(photo, f"was skipped in {file}, and is left out.")
    for photo, annotations in found.items():
        if len({frozenset(name for region in each for name in classes_of(region)) for each in annotations}) > 1:
            text = f"has several annotations in {file}, with different classes. Keep one, or mark it as ground truth."
            log.block("ambiguous", photo, text)
        elif annotations:
            yield Entry(photo, file, partial(draw, annotations[-1]), split)


def _written_path(address: str, uploads: dict[str, list[Path]], tree: Tree) -> str:
    """An upload gets eight hex digits before its name, and loses its spaces and brackets."""
    path = _path_in(address)
    for name in path.name, re.sub(r"^[0-9a-f]{8}-", "", path.name):
        if len(uploads.get(name, [])) == 1 and "upload" in path.parts:
            return tree.relative(uploads[name][0]).as_posix()
    return "/".join(part for part in path.parts if part not in ("/", "..") and ":" not in part)


def _path_in(address: str) -> PurePosixPath:
    return PurePosixPath(unquote(address.rpartition("?d=")[2].partition("?")[0]).strip().replace("\\", "/"))


def _tasks(file: Path) -> list[Task]:
    if file.suffix.lower() != ".json":
        header, rows = read_cells(
            file,
            lambda header: (
                len(header) > 1 and bool({"id", "image", "annotation_id"} & {cell.lower() for cell in header})
            ),
        )
        return _flat_tasks([dict(zip(header, cells, strict=True)) for _, cells in rows])
    records = json.loads(read_text(file))
    records = records if isinstance(records, list) else [records]
    return list(map(_task, records)) if all("data" in record for record in records) else _flat_tasks(records)


def _task(record: dict[str, Any]) -> Task:
    every = record.get("annotations") or record.get("completions") or []
    done = [each for each in every if not (each.get("was_cancelled") or each.get("skipped"))]
    annotations = []
    for annotation in [each for each in done if each.get("ground_truth")] or done:
        regions: dict[Any, Region] = defaultdict(dict)
        for number, result in enumerate(annotation["result"]):  # results with one id describe one region
            size = {key: result[key] for key in ("original_width", "original_height") if key in result}
            regions[result.get("id") or number] |= result.get("value", {}) | size
        annotations.append(list(regions.values()))
    return _address(record["data"]), annotations, bool(every or record.get("cancelled_annotations"))


def _address(fields: dict[str, Any]) -> str:
    found = [value for value in fields.values() if isinstance(value, str) and is_image(Path(_path_in(value).name))]
    if len(set(found)) != 1 and not (found and fields.get("image") in found):
        raise LabelError(f"has a task with {'several images' if found else 'no image'}: {str(fields)[:80]}.")
    return fields["image"] if fields.get("image") in found else found[0]


def _flat_tasks(rows: list[dict[str, Any]]) -> list[Task]:
    """A row for each annotation, and a column for each control. One choice is plain text, as the task's data is."""
    addresses = list(map(_address, rows))
    values = [
        {
            key: _value(cell)
            for key, cell in row.items()
            if cell and cell != address and not _ABOUT.fullmatch(key.lower())
        }
        for row, address in zip(rows, addresses, strict=True)
    ]
    filled = {key for row in values for key in row}
    controls = {key for row in values for key, value in row.items() if isinstance(value, list | dict)}
    if controls:  # beside regions, a verdict under any name
        controls |= {key for row in values for key, value in row.items() if names.means_defective(str(value)[:40])}
    controls = controls | set(filter(_CHOICE.fullmatch, filled)) or filled
    if len(controls) > 1 and all(isinstance(row.get(key, ""), str) for row in values for key in controls):
        raise LabelError(f"has the columns {', '.join(sorted(controls))}, any of which may be the class. Export JSON.")
    has_ids = any("annotation_id" in row for row in rows)
    tasks = []
    for address, row, own in zip(addresses, rows, values, strict=True):
        cells = [own[key] for key in sorted(controls & own.keys())]
        items = [item for cell in cells for item in (cell if isinstance(cell, list) else [cell])]
        regions = [item if isinstance(item, dict) else {"choices": [item]} for item in items]
        skipped = str(row.get("was_cancelled")).lower() == "true"
        is_done = cells or (has_ids and row.get("annotation_id") not in (None, ""))
        tasks.append((address, [regions] if is_done and not skipped else [], skipped))
    return tasks


def _value(cell: Any) -> Any:
    return json.loads(cell) if isinstance(cell, str) and cell[0] in "[{" else cell
