"""The store's format. docs/line.md describes it for other programs."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from tfdefect.core.errors import TfdefectError

FORMAT_VERSION = 1
DATABASE, IMAGES = "records.sqlite", "images"
BUSY_SECONDS = 1.0
TO_REVIEW = "kept IS NOT NULL AND review IS NULL AND verdict != 'error'"
URGENCY = "CASE verdict WHEN 'review' THEN 0 WHEN 'fail' THEN 1 ELSE 2 END"
SCHEMA = f"""
BEGIN;
CREATE TABLE records (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, part_id TEXT, verdict TEXT NOT NULL, score REAL, cause TEXT,
    inspector TEXT NOT NULL, kept TEXT, kept_bytes INTEGER, review TEXT, review_label TEXT, review_time TEXT,
    json TEXT NOT NULL
);
CREATE INDEX kept ON records (review IS NOT NULL, id, kept_bytes) WHERE kept IS NOT NULL;
CREATE INDEX queue ON records ({URGENCY}, id) WHERE {TO_REVIEW};
CREATE INDEX named ON records (review_label) WHERE review_label IS NOT NULL;
CREATE TABLE files (path BLOB PRIMARY KEY, stamp TEXT NOT NULL, sha256 TEXT) WITHOUT ROWID;
CREATE TABLE inspectors (inspector TEXT PRIMARY KEY, json TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

Record = dict[str, Any]
"""`predict`'s JSON, with the fields that the line adds."""


def connect(folder: Path, create: bool = False) -> sqlite3.Connection:
    path = folder / DATABASE
    if not path.is_file():
        if not create:
            raise TfdefectError(f"{folder} holds no records. Give the folder of `tfdefect serve --records`.")
        if (folder / IMAGES).exists():
            raise TfdefectError(f"{folder} has no {DATABASE}, and {folder / IMAGES} is in the way. Choose another.")
    connection = sqlite3.connect(path, BUSY_SECONDS, check_same_thread=False)
    try:
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if create and not version and not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(SCHEMA)
        elif not version:
            raise TfdefectError(f"{path} is not a store of tfdefect's records.")
        elif version > FORMAT_VERSION:
            raise TfdefectError(
                f"{path} has format version {version}, and this tfdefect reads up to {FORMAT_VERSION}. "
                "Upgrade tfdefect."
            )
    except BaseException:
        connection.close()
        raise
    connection.row_factory = sqlite3.Row
    return connection


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise TfdefectError(f"{folder / DATABASE} cannot be used: {error}.") from error


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """A connection of one's own, which never makes the service wait."""
    with explained(folder), closing(connect(folder)) as connection:
        yield connection


def as_record(row: sqlite3.Row) -> Record:
    review = row["review"] and {"decision": row["review"], "label": row["review_label"], "time": row["review_time"]}
    return json.loads(row["json"]) | {"kept": row["kept"], "review": review}


def find_record(database: sqlite3.Connection, number: int) -> Record | None:
    row = database.execute("SELECT * FROM records WHERE id = ?", [number]).fetchone() if number < 2**63 else None
    return row and as_record(row)


def find_inspector(database: sqlite3.Connection, identity: str) -> dict[str, Any]:
    return json.loads(database.execute("SELECT json FROM inspectors WHERE inspector = ?", [identity]).fetchone()[0])


def kept_image(folder: Path, name: str | None) -> Path | None:
    """Where a kept image lies. A store from elsewhere cannot name a file outside its own images."""
    path = (folder / (name or "")).resolve()
    return path if path.is_relative_to((folder / IMAGES).resolve()) and path.is_file() else None
