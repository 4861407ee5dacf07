"""The kept images, within their limit."""

import logging
import sqlite3
from pathlib import Path

from tfdefect.line.records.database import IMAGES, kept_image

logger = logging.getLogger(__name__)
SUFFIXES = {b"\x89P": ".png", b"\xff\xd8": ".jpg", b"BM": ".bmp", b"RI": ".webp", b"II": ".tif", b"MM": ".tif"}
BLOCK = 4096
"""A file is counted in whole blocks, as it fills a disk."""


def _stem(number: int) -> str:
    return f"{IMAGES}/{number // 10000:04}/{number:08}"


class Shelf:
    """Every method belongs inside a transaction of the store."""

    def __init__(self, folder: Path, database: sqlite3.Connection, limit: int) -> None:
        self.folder, self.limit, self.used, self._database = folder, limit, 0, database

    def recover(self, next_number: int) -> None:
        """An image is written before its record, so a kill or a failed commit may have left one behind."""
        for suffix in {*SUFFIXES.values(), ".bin"}:
            if orphan := kept_image(self.folder, _stem(next_number) + suffix):
                orphan.unlink()
        total = self._database.execute("SELECT total(kept_bytes) FROM records WHERE kept IS NOT NULL").fetchone()[0]
        self.used = int(total)
        self._make_room(0)

    def keep(self, number: int, content: bytes) -> tuple[str | None, int | None]:
        """The image's name in the folder and the room that it takes, unless it alone exceeds the limit."""
        size = -(-len(content) // BLOCK) * BLOCK
        if not 0 < size <= self.limit:
            return None, None
        self._make_room(size)
        name = _stem(number) + SUFFIXES.get(content[:2], ".bin")
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)
        self.used += size
        return name, size

    def _make_room(self, size: int) -> None:
        """The oldest go first, and one that an operator has reviewed only when no other is left."""
        oldest = "SELECT * FROM records WHERE kept IS NOT NULL ORDER BY review IS NOT NULL, id LIMIT 1"
        while self.used + size > self.limit and (row := self._database.execute(oldest).fetchone()):
            if path := kept_image(self.folder, row["kept"]):
                path.unlink()
            if row["review"]:
                logger.warning(f"Reviewed images fill --keep-gb, so that of record {row['id']} is dropped.")
            self._database.execute("UPDATE records SET kept = NULL, kept_bytes = NULL WHERE id = ?", [row["id"]])
            self.used -= row["kept_bytes"]
