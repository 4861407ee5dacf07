"""The queue of parts that an operator should look at, and the classes to choose from."""

import sqlite3
from collections.abc import Sequence

from tfdefect.core.defects import UNKNOWN
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.names import class_key, clean_names
from tfdefect.datasets.options import DataOptions
from tfdefect.line.records.database import TO_REVIEW, URGENCY, Record, as_record

LONGEST_NAME = 60


def waiting(database: sqlite3.Connection) -> int:
    return database.execute(f"SELECT count(*) FROM records INDEXED BY queue WHERE {TO_REVIEW}").fetchone()[0]


def queue(database: sqlite3.Connection, skip: int, most: int) -> list[Record]:
    """Doubts first, then fails, then the sampled passes; the oldest of each first."""
    rows = f"SELECT * FROM records INDEXED BY queue WHERE {TO_REVIEW} ORDER BY {URGENCY}, id LIMIT ? OFFSET ?"
    return list(map(as_record, database.execute(rows, [most, skip])))


def classes(database: sqlite3.Connection, known: Sequence[str]) -> list[str]:
    """The model's, then those that operators have named, in an order that keeps each one's key."""
    named = "SELECT review_label FROM records WHERE review_label IS NOT NULL GROUP BY 1 ORDER BY min(review_time)"
    return [
        label for label in dict.fromkeys([*known, *(row[0] for row in database.execute(named))]) if label != UNKNOWN
    ]


def settle_class(name: str | None, choices: Sequence[str]) -> str:
    """The class that an operator means by a name. Training must read it as that defect, and never as clean."""
    name = " ".join((name or "").split())
    if same := [choice for choice in choices if class_key(choice) == class_key(name)]:
        return same[0]
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()) or name.startswith("_"):
        raise TfdefectError(f"Name the defect, in up to {LONGEST_NAME} characters that do not begin with _.")
    if class_key(name) == UNKNOWN:
        raise TfdefectError(f"“{name}” is what the inspector says when it has no name. Give the defect one.")
    if clean_names([name], DataOptions()):
        raise TfdefectError(f"Training would read “{name}” as a good part. Choose another name.")
    return name
