"""Results as a CSV file that a spreadsheet opens with the right characters, and without running anything."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import atomic
from tfdefect.inspection.result import Result, rounded

COLUMNS = ["image", "verdict", "score", "defects", "labels", "reasons", "width", "height", "inspector"]
# A cell may also begin after a semicolon or a tab, where a spreadsheet's locale splits there.
FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")


def _row(result: Result) -> list[object]:
    findings = result.findings
    labels = ", ".join(dict.fromkeys(defect.label for defect in result.defects))
    score, count, *size = (
        (rounded(findings.score), len(result.defects), findings.width, findings.height) if findings else [None] * 4
    )
    cells = [result.image, result.verdict, score, count, labels, ", ".join(result.reasons), *size, result.inspector]
    return [FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell for cell in cells]


@contextmanager
def table_writer(path: Path) -> Iterator[Callable[[Result], object]]:
    """Yield a function that adds one image's row. Only an earlier table of results is ever replaced."""
    if path.exists():
        header = ",".join(COLUMNS).encode("utf-8-sig")
        with path.open("rb") as file:
            if not path.is_file() or file.read(len(header)) not in (header, b""):
                raise TfdefectError(f"{path} exists, and is not a table of results. Choose another name.")
    with atomic(path) as draft, draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(COLUMNS)
        yield lambda result: writer.writerow(_row(result))
