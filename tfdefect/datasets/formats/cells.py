"""The header and rows of a CSV file, as spreadsheets and people save it."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tfdefect.core.images import is_image
from tfdefect.datasets.labels.shapes import LabelError
from tfdefect.datasets.reading import read_text

Rows = list[tuple[int, list[str]]]
"""Each row's line number, and a cell for each column."""

csv.field_size_limit(max(csv.field_size_limit(), 2**28))  # a cell may hold a whole mask


@dataclass
class Row:
    line: int
    cells: dict[str, str]
    """By the keys of `columns.COLUMNS`."""
    classes: list[str] | None = None
    """Empty if the row says that the image is clean, and None if it says nothing."""


def read_cells(file: Path, is_header: Callable[[list[str]], bool]) -> tuple[list[str], Rows]:
    """The separator is the one that gives a header. Rows that start with an image's name need none."""
    text = read_text(file)
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader if "".join(cells).strip()]
        except csv.Error as error:
            raise LabelError(f"is not a CSV file: {error} on line {reader.line_num}.") from error
        for position, (_, header) in enumerate(lines[:20]):
            if is_header(header):
                return header, _evened([each for each in lines[position + 1 :] if each[1] != header], len(header))
        if lines and len(lines[0][1]) in (2, 3) and is_image(Path(lines[0][1][0])):
            return ["image", "label", "split"], _evened(lines, 3)
    raise LabelError("has no header with the columns `image` and `label`.", "no header")


def _evened(rows: Rows, width: int) -> Rows:
    for line, cells in rows:
        if any(cells[width:]):
            raise LabelError(f"has more cells than columns, or an unclosed quote, on line {line}.")
    return [(line, [*cells, *[""] * width][:width]) for line, cells in rows]
