"""The service's addresses. templates/openapi.yaml describes them."""

import json
from collections.abc import Awaitable, Callable
from importlib.resources import files

import jinja2
import yaml
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from tfdefect import __version__
from tfdefect.core.errors import TfdefectError
from tfdefect.line.station import Station
from tfdefect.line.status import Status
from tfdefect.line.web.desk import Desk
from tfdefect.line.web.guard import Guard
from tfdefect.line.web.intake import Intake, reply
from tfdefect.line.web.lingering import lingering

PAGE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def _assets() -> dict[str, tuple[str, str]]:
    """Each fixed address's content and type."""

    def read(name: str) -> str:
        return (files(__package__) / "templates" / name).read_text("utf-8")

    api = yaml.safe_load(read("openapi.yaml"))
    api["info"]["version"] = __version__
    return {
        "/": (read("page.html"), "text/html"),
        "/docs": (jinja2.Template(read("docs.html"), autoescape=True).render(api=api), "text/html"),
        "/openapi.json": (json.dumps(api), "application/json"),
        "/page.css": (read("page.css"), "text/css"),
        **{f"/{name}.js": (read(f"{name}.js"), "text/javascript") for name in ("common", "live", "review", "docs")},
    }


def _fixed(content: str, kind: str) -> Callable[[Request], Awaitable[Response]]:
    async def answer(_: Request) -> Response:
        return Response(content, headers=PAGE_HEADERS, media_type=kind)

    return answer


async def _explain(_: Request, error: Exception) -> Response:
    status, reason = (error.status_code, error.detail) if isinstance(error, HTTPException) else (503, str(error))
    return reply({"verdict": "error", "reasons": [reason]}, status)


def make_app(station: Station, status: Status, intake: Intake) -> ASGIApp:
    async def health(_: Request) -> Response:
        facts = status.health()
        return reply(facts, 503 if facts["status"] == "error" else 200)

    async def metrics(_: Request) -> Response:
        return Response(generate_latest(station.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    desk, assets = Desk(station, status), _assets()
    routes = [
        Route("/inspect", intake.inspect, methods=["POST"]),
        Route("/health", health),
        Route("/metrics", metrics),
        Route("/overview", desk.overview),
        Route("/queue", desk.queue),
        Route("/records/{id:int}/picture", desk.picture),
        Route("/records/{id:int}/review", desk.review, methods=["PUT"]),
        *(Route(path, _fixed(*asset)) for path, asset in assets.items()),
    ]
    app = Starlette(
        routes=routes,
        exception_handlers=dict.fromkeys([HTTPException, TfdefectError, OSError, ClientDisconnect], _explain),
    )
    return lingering(Guard(app, station.settings.token, set(assets)))
