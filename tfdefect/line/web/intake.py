"""`POST /inspect`: a verdict in time, or a quick refusal."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from tfdefect.core.errors import TfdefectError
from tfdefect.line.records.database import Record
from tfdefect.line.station import Part, Station

MOST_WAITING = 32
"""Requests that may wait for a core."""
LONGEST_WAIT = 2.0
"""Seconds that a request may expect to wait for one, if that is no more than half the deadline."""
BODIES = 8
"""All requests together may hold this many bodies of the largest size."""
STORING = 0.5
"""Seconds for which an answer that is due waits for a stalled disk. It is then `error`."""
LONGEST_ID = 200


def reply(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """In ASCII, since a file's name need not be valid Unicode."""
    return Response(json.dumps(content), status, headers, "application/json")


class _Refusal(TfdefectError):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Intake:
    """Its counts belong to the event loop's thread."""

    def __init__(self, station: Station) -> None:
        self._station, self._settings = station, station.settings
        self._pool, self._jobs, self._bytes = ThreadPoolExecutor(station.workers), 0, 0
        self._seconds: tuple[float, ...] = ()
        """The last few inspections' times. Their median, unlike a mean, forgets a single hitch at once."""

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    async def inspect(self, request: Request) -> Response:
        part_id = request.query_params.get("part_id") or None
        part, chunks = Part(part_id or "", part_id), list[bytes]()
        due = asyncio.get_running_loop().time() + self._settings.deadline
        try:
            try:
                if part_id and len(part_id) > LONGEST_ID:
                    part = Part("", None)
                    raise _Refusal(400, f"A part id may have {LONGEST_ID} characters.")
                async with asyncio.timeout_at(due):
                    await self._receive(request, chunks)
                part.content = b"".join(chunks)
                record = await self._judge(part, due)
            except TimeoutError:
                raise _Refusal(503, f"There was no verdict within --deadline, {self._settings.deadline:g} s.") from None
            except ClientDisconnect:
                raise _Refusal(400, "The client went away before it had sent the whole image.") from None
            finally:
                self._bytes -= sum(map(len, chunks))
                chunks.clear()
        except _Refusal as refusal:
            self._station.metrics.refusals.inc()
            part = Part(part.image, part.part_id)
            judged = self._station.error(part, refusal)
            storing = asyncio.get_running_loop().run_in_executor(None, self._station.record, part, judged)
            await asyncio.wait([storing], timeout=STORING)
            return reply(storing.result() if storing.done() else judged.unrecorded(), refusal.status)
        return reply(record, 503 if record["id"] is None else 200)

    async def _receive(self, request: Request, chunks: list[bytes]) -> None:
        limit, size = self._settings.max_bytes, 0
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise _Refusal(415, "Send the image's bytes as the body, not as a form: curl --data-binary @FILE.")
        too_large = f"The image is larger than --max-mb, {self._settings.max_mb:g} MB."
        if int(request.headers.get("content-length", 0)) > limit:
            raise _Refusal(413, too_large)
        self._admit()
        async for chunk in request.stream():
            chunks.append(chunk)
            size, self._bytes = size + len(chunk), self._bytes + len(chunk)
            if size > limit:
                raise _Refusal(413, too_large)
            if self._bytes > BODIES * limit:
                raise _Refusal(503, "Overloaded: too many images are arriving at once.")

    def _admit(self) -> None:
        ahead, workers = self._jobs - self._station.workers + 1, self._station.workers
        wait = ahead * median(self._seconds or [0]) / workers
        if ahead > MOST_WAITING or wait > min(LONGEST_WAIT, self._settings.deadline / 2):
            raise _Refusal(503, f"Overloaded: {self._jobs} images are ahead of this one.")

    async def _judge(self, part: Part, due: float) -> Record:
        """Whoever takes `claim`, the worker or the deadline, gives the verdict: the record is what was answered."""
        claim, loop = threading.Lock(), asyncio.get_running_loop()

        def work() -> Record | None:
            if claim.locked():
                return None
            started = time.monotonic()
            judged = self._station.inspect(part)
            self._seconds = *self._seconds[-8:], time.monotonic() - started
            return self._station.record(part, judged) if claim.acquire(blocking=False) else None

        def done(_: object) -> None:
            self._jobs -= 1

        self._admit()
        job, self._jobs = loop.run_in_executor(self._pool, work), self._jobs + 1
        job.add_done_callback(done)
        await asyncio.wait([job], timeout=due - loop.time())
        if not job.done() and not claim.acquire(blocking=False):
            await asyncio.wait([job], timeout=STORING)
        if not job.done() or (record := job.result()) is None:
            raise TimeoutError
        return record
