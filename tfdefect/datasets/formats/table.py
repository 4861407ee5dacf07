"""A CSV file with a row for each image and class, and optionally a split and a box."""

import csv
import io
import os
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tfdefect.core.images import SUFFIXES
from tfdefect.datasets.labels.shapes import LabelError, Labels
from tfdefect.datasets.layout import names
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import Entry, Log, mentions, read_text
from tfdefect.datasets.sample import Split
from tfdefect.datasets.tree import Tree

Row = dict[str, str]
EDGES = ("xmin", "ymin", "xmax", "ymax")
COLUMNS = {
    "image": "image imagepath imagefile imagename filename filepath file path img photo imageid name id 图片 文件名",
    "label": "label class classname labels defecttype defectclass defect category type classid target 标签 类别",
    "split": "split set subset partition",
    **{edge: edge for edge in EDGES},
}
"""The headers of each column, the likeliest first."""


def find(tree: Tree) -> list[Path]:
    """The tables of labels. The output of `predict` is none, nor are camera settings kept beside class folders."""
    files = tree.label_files(".csv", ".tsv")
    if tree.labels_at in files:
        return files
    files = [file for file in files if not mentions(file, "verdict", "score")]
    has_classes = len({tree.place(photo).context for photo in tree.photos}) > 1
    return list(filter(_has_labels, files)) or ([] if has_classes else files)


def _has_labels(file: Path) -> bool:
    log = Log()
    with log.guard(file):
        _rows(file)
    return all(problem.kind != "no header" for problem in log.problems)


def read(tree: Tree, files: list[Path], log: Log) -> Iterator[Entry]:
    matcher = Matcher(tree, log)
    rows: dict[Path, list[Row]] = defaultdict(list)
    homes: dict[Path, tuple[Path, Split | None]] = {}
    for file in files:
        with log.guard(file):
            for line, row in _rows(file):
                with log.guard(file):
                    split = _split(row, line) or names.named_split(file.stem)
                    photo = matcher.by_written_path(file, row["image"], split)
                    if photo is None:
                        log.warn("label without image", file, f"lists {row['image']!r} on line {line}: no such image.")
                    elif homes.setdefault(photo, (file, split)) != (file, split):
                        text = f"is listed again, in another split or file, on line {line} of {file}. See --labels."
                        log.block("ambiguous", photo, text)
                    elif row["label"] or tree.options.unlabelled_clean:
                        rows[photo].append(row)
                    else:
                        text = f"has an empty label on line {line} of {file}. Write `good` if it is clean."
                        log.block("image without label", photo, text)
    for photo, own in rows.items():
        yield Entry(photo, homes[photo][0], partial(_draw, own), homes[photo][1])


def _split(row: Row, line: int) -> Split | None:
    split = names.named_split(row.get("split", ""))
    if row.get("split") and split is None:
        raise LabelError(f"has the split {row['split']!r} on line {line}. Use train, val or test.")
    return split


def _rows(file: Path) -> list[tuple[int, Row]]:
    """The rows under the header, with their line numbers. The separator is the one that gives a header."""
    text = read_text(file)
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader if "".join(cells).strip()]
        except csv.Error as error:
            raise LabelError(f"is not a CSV file: {error} on line {reader.line_num}.") from error
        for position, (_, header) in enumerate(lines[:20]):
            if columns := _columns(header):
                body = [(line, cells) for line, cells in lines[position + 1 :] if cells != header]
                return [_row(line, cells, columns, len(header)) for line, cells in body]
        if lines and len(lines[0][1]) in (2, 3) and os.path.splitext(lines[0][1][0])[1].lower() in SUFFIXES:
            return [_row(line, cells, {"image": 0, "label": 1, "split": 2}, 3) for line, cells in lines]
    raise LabelError("has no header with the columns `image` and `label`.", "no header")


def _columns(header: list[str]) -> dict[str, int]:
    keys = [names.class_key(cell) for cell in header]
    found = {column: [keys.index(key) for key in usual.split() if key in keys] for column, usual in COLUMNS.items()}
    return {column: at[0] for column, at in found.items() if at} if found["image"] and found["label"] else {}


def _row(line: int, cells: list[str], columns: dict[str, int], width: int) -> tuple[int, Row]:
    if any(cells[width:]) or any("\n" in cells[at] for at in columns.values() if at < len(cells)):
        raise LabelError(f"has more cells than columns, or an unclosed quote, on line {line}.")
    return line, {column: cells[at] if at < len(cells) else "" for column, at in columns.items()}


def _draw(rows: list[Row], labels: Labels) -> None:
    for row in rows:
        if any(row.get(edge) for edge in EDGES):
            labels.add_box(row["label"], [row[edge].replace(",", ".") for edge in EDGES])
        elif row["label"] and all(defect.label != row["label"] for defect in labels.defects):
            labels.add(row["label"])
