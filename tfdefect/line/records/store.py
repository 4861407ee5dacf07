"""The one writer of a folder of records."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from tfdefect.core.errors import TfdefectError
from tfdefect.line.records.database import BUSY_SECONDS, DATABASE, Record, connect, explained
from tfdefect.line.records.shelf import Shelf

NOTE_FILE = "INSERT OR REPLACE INTO files VALUES (?, ?, ?)"


class Dropped(NamedTuple):
    """One state of a file in the watched folder."""

    path: str
    stamp: str
    """Its size and the time of its last change."""


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).astimezone().isoformat(timespec="milliseconds")


class Store:
    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.last, self._lock, self._sound = folder, 0, threading.Lock(), False
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as opened, explained(folder):
            try:
                opened.enter_context(FileLock(folder / "serve.lock", timeout=0, thread_local=False))
            except Timeout as error:
                raise TfdefectError(f"Another service writes to {folder}. Give each its own --records.") from error
            self._database = opened.enter_context(closing(connect(folder, create=True)))
            # A commit then survives a kill without waiting for the disk; `flush` is for a power cut.
            self._database.execute("PRAGMA synchronous = NORMAL")
            self.shelf = Shelf(folder, self._database, limit)
            self._path, self._file = folder / DATABASE, (folder / DATABASE).stat()
            self.check()
            self._opened = opened.pop_all()

    def close(self) -> None:
        with self._lock:
            self._opened.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        if not self._lock.acquire(timeout=2 * BUSY_SECONDS):
            raise TfdefectError(f"The disk of {self.folder} does not keep up.")
        try:
            if not os.path.samestat(self._path.stat(), self._file):  # SQLite would write on into a deleted file
                raise TfdefectError(f"{self._path} was replaced. Start the service again.")
            with explained(self.folder), self._database:
                if not self._sound:
                    self.last = self._database.execute("SELECT max(id) FROM records").fetchone()[0] or 0
                    self.shelf.recover(self.last + 1)
                self._sound = False
                yield self._database
            self._sound = True
        finally:
            self._lock.release()

    def add(self, line: dict[str, Any], cause: str | None, image: bytes | None, file: Dropped | None) -> Record:
        """Store a verdict, its image and the fact that its file was judged: all or none."""
        with self._transaction() as database:
            number, now = self.last + 1, datetime.now(UTC)
            record = line | {"id": number, "time": timestamp(now)}
            kept, size = self.shelf.keep(number, image) if image else (None, None)
            columns = number, now.timestamp(), line["part_id"], line["verdict"], line["score"], cause, line["inspector"]
            database.execute(
                "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL, ?)",
                [*columns, kept, size, json.dumps(record)],
            )
            if file:
                database.execute(NOTE_FILE, [os.fsencode(file.path), file.stamp, line["image_sha256"]])
            database.commit()
            self.last = number
        return record | {"kept": kept, "review": None}

    def note_file(self, file: Dropped, sha256: str | None) -> None:
        with self._transaction() as database:
            database.execute(NOTE_FILE, [os.fsencode(file.path), file.stamp, sha256])

    def note_inspector(self, identity: str, facts: dict[str, Any]) -> None:
        with self._transaction() as database:
            database.execute("INSERT OR REPLACE INTO inspectors VALUES (?, ?)", [identity, json.dumps(facts)])

    def review(self, number: int, decision: str | None, label: str | None) -> None:
        with self._transaction() as database:
            change = "UPDATE records SET review = ?, review_label = ?, review_time = ? WHERE id = ?"
            database.execute(change, [decision, label, decision and timestamp(), number])

    def check(self) -> None:
        """Raise if nothing can be written."""
        with self._transaction() as database:
            database.execute(f"PRAGMA user_version = {database.execute('PRAGMA user_version').fetchone()[0]}")

    def flush(self) -> None:
        """Bring what was committed onto the disk. After a checkpoint, the next verdict would wait for the disk too."""
        with open(f"{self._path}-wal", "r+b") as log:
            os.fsync(log.fileno())
