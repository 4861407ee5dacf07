"""From an image's bytes to a verdict that is on record, whichever way the image came."""

import hashlib
import itertools
from dataclasses import dataclass
from typing import Any

from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import read_image_bytes
from tfdefect.inspection import Inspector, Result
from tfdefect.line.metrics import Metrics
from tfdefect.line.model import LiveModel
from tfdefect.line.mqtt import Publisher
from tfdefect.line.problems import Problems, cause
from tfdefect.line.records.database import Record
from tfdefect.line.records.results import as_line, leading_class
from tfdefect.line.records.store import Dropped, Store, timestamp
from tfdefect.line.settings import Settings
from tfdefect.tasks import TASKS


@dataclass(slots=True)
class Part:
    image: str
    part_id: str | None
    content: bytes = b""
    file: Dropped | None = None


@dataclass(frozen=True, slots=True)
class Judged:
    line: dict[str, Any]
    cause: str | None
    inspector: Inspector
    readable: bool

    def unrecorded(self) -> Record:
        return self.line | {"id": None, "time": timestamp(), "kept": None, "review": None}


class Station:
    def __init__(
        self, settings: Settings, model: LiveModel, store: Store, problems: Problems, publisher: Publisher | None
    ) -> None:
        self.settings, self.model, self.store, self.problems = settings, model, store, problems
        self.workers, self.metrics, self._publisher = model.inspector.threads, Metrics(problems), publisher
        self.latest: tuple[Record, bytes] | None = None
        """The last part, whose image the page shows even if it is not kept."""
        self._passes, self._noted = itertools.count(), ""

    def inspect(self, part: Part) -> Judged:
        inspector = self.model.inspector
        with self.metrics.seconds.time():
            try:
                pixels = read_image_bytes(part.content, part.image if part.file else "The image")
            except Exception as error:
                return self.error(part, error)
            return _judged(part, inspector.inspect(pixels), inspector.current(), True)

    def error(self, part: Part, fault: Exception) -> Judged:
        inspector = self.model.inspector.current()
        return _judged(part, inspector.error(part.image, fault), inspector, False)

    def record(self, part: Part, judged: Judged) -> Record:
        """Store and announce a verdict. One that cannot be stored becomes `error`, with no `id` if that fails too."""
        try:
            record = self._store(part, judged, with_image=True)
            self.problems.report("records", None)
        except Exception as error:
            fault = TfdefectError(f"The verdict could not be recorded: {cause(error)}.")
            self.problems.report("records", f"Verdicts cannot be recorded, so each is `error`: {cause(error)}.")
            judged = self.error(part, fault)
            try:
                record = self._store(part, judged, with_image=False)
            except Exception:
                record = judged.unrecorded()
        if not self.latest or (record["id"] or self.store.last) >= (self.latest[0]["id"] or 0):
            self.latest = record, part.content
        self.metrics.verdicts[record["verdict"]].inc()
        if self._publisher:
            self._publisher.verdict(record)
        return record

    def _store(self, part: Part, judged: Judged, with_image: bool) -> Record:
        line, inspector, every = judged.line, judged.inspector, self.settings.keep_passes
        if line["inspector"] != self._noted:
            spec = inspector.spec
            facts = {"model": self.model.shown, "classes": spec.classes, "shapes": TASKS[spec.task].shapes}
            self.store.note_inspector(line["inspector"], facts | {"mm_per_pixel": inspector.rules.pixel})
            self._noted = line["inspector"]
        keep = with_image and (line["verdict"] != "pass" or (every and next(self._passes) % every == 0))
        return self.store.add(line, judged.cause, part.content if keep else None, part.file)


def _judged(part: Part, result: Result, inspector: Inspector, readable: bool) -> Judged:
    digest = hashlib.sha256(part.content).hexdigest() if part.content else None
    line = as_line(result) | {"image": part.image, "part_id": part.part_id, "image_sha256": digest}
    return Judged(line, leading_class(result), inspector, readable)
