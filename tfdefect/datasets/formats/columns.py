"""What a table's columns mean: a class, a box, a run-length mask, or a yes or no for "defective" or for each class."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tfdefect.datasets import names
from tfdefect.datasets.formats.cells import Row, Rows, read_cells
from tfdefect.datasets.formats.flags import apply_flags, flag_columns, read_flag, yes_means_defective
from tfdefect.datasets.labels.shapes import DEFAULT_CLASS, LabelError
from tfdefect.datasets.options import DataOptions

EDGES = {"xmin": "xmin x1 left", "ymin": "ymin y1 top", "xmax": "xmax x2 right", "ymax": "ymax y2 bottom"}
COLUMNS = {
    "image": "image imagepath imagefile imagename filename filepath file path img photo imageid imageidclassid name id "
    "图片 文件名",
    "label": "label class classname labels defecttype defectclass defect category type classid target 标签 类别",
    "split": "split set subset partition",
    "runs": "encodedpixels rle rlemask maskrle runlength",
    **EDGES,
}
"""The headers of each column, the likeliest first."""
_RUNS = re.compile(r"\d+ \d+( \d+ \d+)*")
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
    for row in rows:
        if "\n" in "".join(row.cells.values()) or row.cells.get("label", "").startswith(("[", "{")):
            raise LabelError(f"has an unclosed quote, or a list in place of a class, on line {row.line}.")
        if names.class_key(header[columns["image"]]) == "imageidclassid":
            row.cells["image"], _, row.cells["label"] = row.cells["image"].rpartition("_")
        label = re.sub(r"^(\d+)\.0+$", r"\1", row.cells.get("label", ""))  # a class number that became a float
        if "runs" in columns:
            row.classes = [] if row.cells["runs"].lower() in ("", "-1", "nan", "na") else [label or DEFAULT_CLASS]
        elif label:
            row.classes = [label]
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
    return Table(
        rows, is_plain, [name for at, name in enumerate(header) if name and at not in (*columns.values(), *flags)]
    )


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
