"""Reading records, also while the service writes them."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from pathlib import Path

from tfdefect.core.terminal import printable
from tfdefect.inspection.writers.table import csv_writer
from tfdefect.line.records.database import Record, as_record, reading

PAGE = 1000
COLUMNS = ["id", "time", "part_id", "image", "verdict", "score", "defects", "labels", "reasons", "review"]
COLUMNS += ["review_label", "inspector", "image_sha256", "kept"]
HAS_LABEL = (
    "? IN (SELECT review_label UNION SELECT json_extract(value, '$.label') FROM json_each(records.json, '$.defects'))"
)


def read_records(
    folder: Path | str,
    *,
    verdicts: Collection[str] = (),
    part_id: str | None = None,
    label: str | None = None,
    inspector: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    reviewed: bool | None = None,
    last: int | None = None,
) -> Iterator[Record]:
    """The records that meet every filter, oldest first. A time with no zone is local; `until` is not included."""
    filters = {
        "part_id = ?": part_id,
        HAS_LABEL: label,
        "inspector = ?": inspector,
        "time >= ?": since and since.timestamp(),
        "time < ?": until and until.timestamp(),
        "(review IS NOT NULL) = ?": reviewed,
    }
    given = {test: value for test, value in filters.items() if value is not None}
    among = [f"verdict IN ({', '.join('?' * len(verdicts))})"] if verdicts else []
    found = "FROM records WHERE " + " AND ".join([*given, *among, "id <= ?"])
    with reading(Path(folder)) as database:
        values, after = [*given.values(), *verdicts, database.execute("SELECT max(id) FROM records").fetchone()[0]], 0
        if last is not None:
            before = database.execute(
                f"SELECT id {found} ORDER BY id DESC LIMIT 1 OFFSET ?", [*values, last]
            ).fetchall()
            after = before[0][0] if before else 0
        # In pages, since a read that stays open, as under a pager, would make the service's log file grow.
        while rows := database.execute(
            f"SELECT * {found} AND id > ? ORDER BY id LIMIT {PAGE}", [*values, after]
        ).fetchall():
            after = rows[-1]["id"]
            yield from map(as_record, rows)


def as_text(record: Record) -> str:
    review = record["review"] and f"[reviewed: {record['review']['label'] or 'good'}]"
    words = (
        record["time"][:19].replace("T", " "),
        f"{record['verdict']:<6}",
        record["image"],
        "; ".join(record["reasons"]),
    )
    return printable("  ".join(filter(None, [f"{record['id']:>6}", *words, review])))


def write_csv(records: Iterable[Record], path: Path) -> int:
    """Returns the number of records."""
    count = 0
    with csv_writer(path, COLUMNS) as add:
        for record in records:
            review, count = record["review"] or {}, count + 1
            cells = record | {
                "defects": len(record["defects"]),
                "labels": ", ".join(dict.fromkeys(defect["label"] for defect in record["defects"])),
                "reasons": ", ".join(record["reasons"]),
                "review": review.get("decision"),
                "review_label": review.get("label"),
            }
            add([cells[column] for column in COLUMNS])
    return count
