"""Judging each file that a camera drops, once. Nothing in its folder is ever changed."""

import hashlib
import logging
import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from pathlib import Path

import watchfiles

from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import is_image, is_wanted
from tfdefect.core.terminal import printable
from tfdefect.line.problems import cause
from tfdefect.line.records.database import reading
from tfdefect.line.records.store import Dropped
from tfdefect.line.station import Part, Station

logger = logging.getLogger(__name__)
REST, RETRY, SWEEP = 0.1, 0.5, 0.25
"""Seconds that a file must rest before it is read, between tries of one that waits, and at least between listings."""
REST_IF_BLANK = 2.0
"""A file that ends in zeros may have been given its full size before its content, as Windows does.

It gets all the patience, unless the last file ended so too, as those with a black border do.
"""
JPEG_START, JPEG_SCAN, JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
BATCH = 256


@dataclass(slots=True)
class _Waiting:
    stamp: str
    judged: str | None
    """The hash of what was last judged under its name."""
    since: float
    due: float
    unrecorded: bool = False


def _stamp(path: str) -> str:
    facts = os.stat(path)
    return f"{facts.st_size} {facts.st_mtime_ns}"


def _is_image(name: str) -> bool:
    return is_image(Path(name)) and is_wanted(name)


class Watcher:
    """Listing the folder finds every file. The system's notices, which a share does not give, only find them sooner."""

    def __init__(self, folder: Path, station: Station, stop: threading.Event) -> None:
        self.folder, self._station, self._stop = str(folder.resolve()), station, stop
        self.waiting: dict[str, _Waiting] = {}
        self._noticed = deque[str](maxlen=100_000)
        self._blank_is_usual = False

    def listen(self) -> None:
        def wanted(_: watchfiles.Change, path: str) -> bool:
            return _is_image(os.path.basename(path)) and all(map(is_wanted, Path(path).relative_to(self.folder).parts))

        with suppress(Exception):
            for changes in watchfiles.watch(
                self.folder, watch_filter=wanted, debounce=20, step=10, stop_event=self._stop, force_polling=False
            ):
                self._noticed.extend(sorted({path for _, path in changes}))

    def run(self) -> None:
        while not self._stop.is_set():
            try:
                with reading(self._station.store.folder) as database, ThreadPoolExecutor(self._station.workers) as pool:
                    self._work(database, pool)
            except Exception as error:
                self._station.problems.report("watch", f"{self.folder} is not being watched: {cause(error)}.")
                self._stop.wait(RETRY)

    def _work(self, database: sqlite3.Connection, pool: ThreadPoolExecutor) -> None:
        listing, ready = self._listings(), list[str]()
        found: list[str] = []
        while not self._stop.wait(0 if ready or found else 0.02):
            found = list(takewhile(bool, islice(listing, 4 * BATCH)))
            for path in chain(found, (self._noticed.popleft() for _ in range(len(self._noticed)))):
                self._consider(database, path)
            now = time.monotonic()
            ready = list(islice((path for path, file in self.waiting.items() if file.due <= now), BATCH))
            for path, done in zip(ready, list(pool.map(self._take, ready)), strict=True):
                if done:
                    del self.waiting[path]

    def _listings(self) -> Iterator[str]:
        """Every image, over and over, with "" during the pauses that keep a large folder from taking up a core."""
        while True:
            started, faults = time.thread_time(), list[OSError]()
            for parent, folders, names in os.walk(self.folder, onerror=faults.append):
                folders[:] = sorted(filter(is_wanted, folders))
                yield from (os.path.join(parent, name) for name in sorted(filter(_is_image, names)))
            text = faults and f"{faults[0].filename} cannot be listed, so its files are not judged: {cause(faults[0])}."
            self._station.problems.report("watch", text or None)
            yield ""
            again = time.monotonic() + max(SWEEP, 10 * (time.thread_time() - started))
            while time.monotonic() < again:
                yield ""

    def _consider(self, database: sqlite3.Connection, path: str) -> None:
        if path not in self.waiting:
            with suppress(OSError):  # gone again, or seen at the next listing
                rows = database.execute("SELECT stamp, sha256 FROM files WHERE path = ?", [os.fsencode(path)])
                (known, judged), stamp = (rows.fetchall() or [(None, None)])[0], _stamp(path)
                if stamp != known and not os.path.isdir(path):
                    self.waiting[path] = _Waiting(stamp, judged, time.monotonic(), time.monotonic() + REST)

    def _take(self, path: str) -> bool:
        """Whether the file needs no more attention."""
        station, file, part = self._station, self.waiting[path], Part(path, printable(Path(path).stem))
        if self._stop.is_set() or (file.unrecorded and "records" in station.problems.current()):
            file.due = time.monotonic() + RETRY
            return False
        fault: Exception | None = None
        try:
            if (stamp := _stamp(path)) == file.stamp:
                try:
                    part.content = self._read(path)
                except (OSError, TfdefectError) as error:  # a camera may hold its file locked while it writes
                    fault = TfdefectError(f"{path} cannot be read: {cause(error)}.")
                stamp = _stamp(path)
        except OSError as error:
            logger.warning(f"{path} went away before it could be judged: {cause(error)}.")
            return True
        now = time.monotonic()
        if stamp != file.stamp:
            file.stamp, file.since, file.due = stamp, now, now + REST
            return False
        part.file, rested, file.due = Dropped(path, stamp), now - file.since, now + RETRY
        if file.judged and not fault and file.judged == hashlib.sha256(part.content).hexdigest():
            station.store.note_file(part.file, file.judged)  # only its date has changed
            return True
        if blank := part.content.endswith(bytes(64)):
            if part.content[:2] == JPEG_START and part.content.rfind(JPEG_END) <= part.content.rfind(JPEG_SCAN):
                fault = TfdefectError(f"{path} cannot be read: it was not written to its end.")
            elif rested < (REST_IF_BLANK if self._blank_is_usual else station.settings.patience):
                return False
        verdict = station.error(part, fault) if fault else station.inspect(part)
        if not verdict.readable and rested < station.settings.patience:
            return False
        self._blank_is_usual = blank and verdict.readable
        file.unrecorded = station.record(part, verdict)["id"] is None
        return not file.unrecorded

    def _read(self, path: str) -> bytes:
        if not os.path.isfile(path):
            raise TfdefectError("it is not a file")
        if os.path.getsize(path) > self._station.settings.max_bytes:
            raise TfdefectError(f"it is larger than --max-mb, {self._station.settings.max_mb:g} MB")
        return Path(path).read_bytes()
