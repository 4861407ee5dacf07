"""Results as a CSV file that a spreadsheet opens with the right characters, and without running anything."""

import csv
import filecmp
import itertools
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import atomic, naming
from tfdefect.inspection.result import Result, rounded

COLUMNS = ["image", "verdict", "score", "defects", "labels", "reasons", "width", "height", "inspector"]
# A cell may also begin after a semicolon or a tab, where a spreadsheet's locale splits there.
FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")


def row(result: Result) -> list[object]:
    findings = result.findings
    labels = ", ".join(dict.fromkeys(defect.label for defect in result.defects))
    score, count, *size = (
        (rounded(findings.score), len(result.defects), findings.width, findings.height) if findings else [None] * 4
    )
    return [result.image, result.verdict, score, count, labels, ", ".join(result.reasons), *size, result.inspector]


@contextmanager
def csv_writer(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """Yield a function that writes a row at once. An earlier table is kept as NAME.1.csv, unless it comes out again."""
    earlier = _keep_earlier(path, ",".join(columns).encode("utf-8-sig"))
    path.parent.mkdir(parents=True, exist_ok=True)
    text = path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="")
    writer = csv.writer(text)

    def add(cells: Iterable[object]) -> None:
        with naming(path):
            writer.writerow([FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell for cell in cells])
            text.flush()

    try:
        add(columns)
        yield add
    finally:
        with naming(path):
            text.close()
        if earlier and filecmp.cmp(earlier, path, shallow=False):
            earlier.unlink()
        elif earlier:
            logging.getLogger(__name__).info("The earlier table is now %s.", earlier)


def _keep_earlier(path: Path, header: bytes) -> Path | None:
    if not path.exists():
        return None
    start = None
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(len(header) + 3)
    if start is None or start[: len(header)] not in (header, b""):
        raise TfdefectError(f"{path} exists, and is not a table of results. Choose another name.")
    if not start[len(header) :].strip():
        return None
    names = (path.with_stem(f"{path.stem}.{number}") for number in itertools.count(1))
    with atomic(kept := next(name for name in names if not os.path.lexists(name))) as draft:
        shutil.copy2(path, draft)
    return kept
