"""What the operator's page asks for. Pictures are drawn only when it asks, so that no verdict waits for one."""

import asyncio
import io
import threading
from collections import deque
from typing import Literal

import cv2
import msgspec
from PIL import Image
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from tfdefect.core.drawing import shrink
from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import read_image_bytes, to_display
from tfdefect.inspection import draw_overlay
from tfdefect.line.records import reviewing
from tfdefect.line.records.database import Record, as_record, find_inspector, find_record, kept_image, reading
from tfdefect.line.records.results import as_result
from tfdefect.line.station import Station
from tfdefect.line.status import Status
from tfdefect.line.web.intake import reply

LONGEST_REVIEW = 4096
LEAST_SIDE = 1024
"""A small image is enlarged towards this before it is drawn on, so that the labels are sharp and hide little."""


class Review(msgspec.Struct, forbid_unknown_fields=True):
    decision: Literal["good", "bad"] | None
    label: str | None = None


def _number(request: Request, name: str, default: int, least: int, most: int) -> int:
    text = request.query_params.get(name, str(default))
    if not (text.isdecimal() and len(text) < 12 and least <= int(text) <= most):
        raise HTTPException(400, f"{name} must be a whole number from {least} to {most}.")
    return int(text)


class Desk:
    def __init__(self, station: Station, status: Status) -> None:
        self._station, self._status, self._folder = station, status, station.store.folder
        self._offered = deque[tuple[Record, bytes]](maxlen=4)
        """Latest parts that a page was told of. On a fast line, others have followed when it asks for the picture."""
        self._drawing = threading.Lock()

    def overview(self, _: Request) -> Response:
        if (latest := self._station.latest) and not any(each is latest for each in self._offered.copy()):
            self._offered.append(latest)
        with reading(self._folder) as database:
            stored = database.execute("SELECT * FROM records ORDER BY id DESC LIMIT 1").fetchone()
            facts = {"latest": latest[0] if latest else stored and as_record(stored)}
            return reply(
                facts | self._status.figures() | self._status.health() | {"to_review": reviewing.waiting(database)}
            )

    def queue(self, request: Request) -> Response:
        with reading(self._folder) as database:
            records = reviewing.queue(database, _number(request, "skip", 0, 0, 10**9), 1)
            return reply(
                {"waiting": reviewing.waiting(database), "next": next(iter(records), None), "classes": self._classes()}
            )

    def _classes(self) -> list[str]:
        with reading(self._folder) as database:
            return reviewing.classes(database, self._station.model.inspector.current().spec.classes)

    def picture(self, request: Request) -> Response:
        side, number = _number(request, "side", 1600, 16, 4096), request.path_params["id"]
        with reading(self._folder) as database:
            if not (record := find_record(database, number)):
                raise HTTPException(404, f"There is no record {number}.")
            facts = find_inspector(database, record["inspector"])
        with self._drawing:  # one at a time, which leaves the other cores to the verdicts
            content = next((content for shown, content in self._offered.copy() if shown["id"] == number), b"")
            if not content and (path := kept_image(self._folder, record["kept"])):
                content = path.read_bytes()
            try:
                pixels = read_image_bytes(content, "The image")
            except TfdefectError as error:
                raise HTTPException(404, f"Record {number} has no image that can be shown.") from error
            if (factor := min(side, LEAST_SIDE) // max(pixels.shape[:2])) > 1:
                pixels = cv2.resize(to_display(pixels), None, fx=factor, fy=factor)
            if "plain" in request.query_params:
                drawn = shrink(pixels, side)
            else:
                drawn = draw_overlay(pixels, as_result(record, facts), facts["classes"], side, banner=False)
            Image.fromarray(drawn).save(picture := io.BytesIO(), "JPEG", quality=92, subsampling=0)
        return Response(picture.getvalue(), media_type="image/jpeg", headers={"cache-control": "no-store"})

    async def review(self, request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > LONGEST_REVIEW:
                raise HTTPException(413, f"A review may have {LONGEST_REVIEW} bytes.")
        return await asyncio.to_thread(self._review, request.path_params["id"], body)

    def _review(self, number: int, body: bytes) -> Response:
        choices = self._classes()
        try:
            review = msgspec.json.decode(body, type=Review)
            label = reviewing.settle_class(review.label, choices) if review.decision == "bad" else None
        except (ValueError, msgspec.DecodeError, TfdefectError) as error:
            raise HTTPException(400, str(error)) from error
        with reading(self._folder) as database:
            if not (record := find_record(database, number)) or record["verdict"] == "error":
                raise HTTPException(404, f"There is no inspected part with the record {number}.")
            self._station.store.review(number, review.decision, label)
            return reply(find_record(database, number))
