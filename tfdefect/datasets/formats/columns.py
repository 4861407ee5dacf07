"""What a table's columns mean: a class, a box, a run-length mask, or a yes or no for "defective" or for each class."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from string import digits

from tfdefect.datasets import names
from tfdefect.datasets.formats.cells import Row, Rows, read_cells
from tfdefect.datasets.formats.flags import apply_flags, flag_columns, read_flag, yes_means_defective
from tfdefect.datasets.labels.shapes import DEFAULT_CLASS, LabelError
from tfdefect.datasets.options import DataOptions

EDGES = {"xmin": "xmin x1 left", "ymin": "ymin y1 top", "xmax": "xmax x2 right", "ymax": "ymax y2 bottom"}
COLUMNS = {
    "image": "image imagepath imagefile imagename filename filepath file path img photo imageid imageidclassid name id "
    "图片 文件名",
    "label": "label class classname labels defecttype defectclass defect category type classid target 标签 类别 "
    "label1 class1",
    "split": "split set subset partition",
    "runs": "encodedpixels rle rlemask maskrle runlength",
    **EDGES,
}
"""The headers of each column, the likeliest first."""
_RUNS = re.compile(r"\d+ \d+( \d+ \d+)*")
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null")
_OUTCOMES = ("result", "judgement", "judgment", "status", "quality", "condition", "结果")


@dataclass
class Table:
    rows: list[Row]
    is_plain: bool
    """Whether its headers speak of labels, which bare yes-or-no columns need not."""
    unused: list[str] = field(default_factory=list)


def read_table(file: Path, options: DataOptions) -> Table:
    header, lines = read_cells(file, lambda cells: "image" in _columns(cells) and sum(map(bool, cells)) > 1)
    columns = _columns(header)
    is_plain = "label" in columns
    columns = _columns_by_content(header, lines, set(columns.values()), options) | columns
    flags = flag_columns(header, lines, columns, options)
    if "label" not in columns and "runs" not in columns and not flags:
        raise LabelError("has no header with the columns `image` and `label`.", "no header")
    rows = [Row(line, {column: cells[at] for column, at in columns.items()}) for line, cells in lines]
    further = [at for at in _further_labels(header, columns) if at not in flags]
    for row, (_, cells) in zip(rows, lines, strict=True):
        if "\n" in "".join(row.cells.values()) or row.cells.get("label", "").startswith(("[", "{")):
            raise LabelError(f"has an unclosed quote, or a list in place of a class, on line {row.line}.")
        if names.class_key(header[columns["image"]]) == "imageidclassid":
            row.cells["image"], _, row.cells["label"] = row.cells["image"].rpartition("_")
        classes = _classes(row.cells.get("label", ""), *(cells[at] for at in further))
        if "runs" in columns:
            row.classes = [] if row.cells["runs"].lower() in ("-1", *_MISSING) else classes or [DEFAULT_CLASS]
        elif classes:
            row.classes = classes
    verdicts = {at: said for at in flags if (said := yes_means_defective(header[at], options)) is not None}
    is_plain = is_plain or bool(verdicts) or "runs" in columns
    if "runs" in columns or ("label" in columns and not verdicts):
        flags = []
    else:
        apply_flags(
            rows,
            [{at: read_flag(cells[at], header[at], line) for at in flags} for line, cells in lines],
            header,
            verdicts,
            options,
        )
    used = (*columns.values(), *flags, *further, *verdicts)
    _check_verdicts(rows, lines, header, verdicts, options)
    return Table(rows, is_plain, [name for at, name in enumerate(header) if name and at not in used])


def _classes(*cells: str) -> list[str]:
    """Without what pandas and spreadsheets write for an empty cell, or add to a class number."""
    parts = (part.strip() for cell in cells for part in re.split("[;|]", cell))
    return [re.sub(r"^(\d+)\.0+$", r"\1", part) for part in parts if part.lower() not in _MISSING]


def _further_labels(header: list[str], columns: dict[str, int]) -> list[int]:
    """`label2` and `label3` beside `label` or `label1`, in a table of classes."""
    if "label" not in columns or columns.keys() & {"runs", *EDGES}:
        return []
    stems = [names.class_key(name).rstrip(digits + ".") for name in header]
    return [at for at, stem in enumerate(stems) if stem == stems[columns["label"]] and at != columns["label"]]


def _check_verdicts(
    rows: list[Row], lines: Rows, header: list[str], verdicts: dict[int, bool], options: DataOptions
) -> None:
    """An image that any column calls defective is not clean for want of a class or a mask."""
    outcomes = [at for at, name in enumerate(header) if names.class_key(name) in _OUTCOMES]
    clean = names.clean_names({name for row in rows for name in row.classes or []}, options)
    clean = {name for name in clean if names.class_key(name) not in map(names.class_key, options.clean_class)}
    marked = {row.cells["image"] for row in rows if row.classes is None or set(row.classes) - clean}
    for row, (line, cells) in zip(rows, lines, strict=True):
        said = [
            at for at in outcomes if names.means_defective(cells[at]) and not names.clean_names([cells[at]], options)
        ]
        said += [at for at, means in verdicts.items() if read_flag(cells[at], header[at], line) == means]
        if said and row.cells["image"] not in marked:
            text = f"calls the image on line {line} defective in {header[said[0]]!r}, but gives it no defect."
            advice = f" If its label overrules that column, add --clean-class {row.classes[0]}." if row.classes else ""
            raise LabelError(text + advice)


def _columns(header: list[str]) -> dict[str, int]:
    keys = [names.class_key(cell) for cell in header]
    found = {column: [keys.index(key) for key in usual.split() if key in keys] for column, usual in COLUMNS.items()}
    is_box = all(found[edge] for edge in EDGES)
    return {
        column: at[0] for column, at in found.items() if at and (is_box or column not in EDGES or keys[at[0]] in EDGES)
    }


def _columns_by_content(header: list[str], lines: Rows, taken: set[int], options: DataOptions) -> dict[str, int]:
    """Run lengths under any header, and a `result` or `status` that calls some images clean."""
    found = {}
    for at, name in enumerate(map(names.class_key, header)):
        values = set() if at in taken else {cells[at] for _, cells in lines} - {"", "-1"}
        if values and all(map(_RUNS.fullmatch, values)) and not re.search("box|poly|point|size|shape", name):
            if re.search("mask|seg|pixel|encod|rle", name) or any(value.count(" ") > 8 for value in values):
                found["runs"] = at
        elif name in _OUTCOMES and names.clean_names(values, options):
            found["label"] = at
    return found
