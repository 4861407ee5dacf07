"""Who may use the service."""

import hmac

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from tfdefect.line.settings import is_loopback
from tfdefect.line.web.intake import reply


class Guard:
    """`public` are the pages and their assets, which hold no data. A token travels in a header, never in a cookie."""

    def __init__(self, app: ASGIApp, token: str | None, public: set[str]) -> None:
        self._app, self._token, self._public = app, token, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if refusal := self._refusal(Headers(scope=scope), scope["path"] in self._public):
            status, reason = refusal
            app = reply({"verdict": "error", "reasons": [reason]}, status, {"www-authenticate": "Bearer"})
        await app(scope, receive, send)

    def _refusal(self, headers: Headers, public: bool) -> tuple[int, str] | None:
        host = headers.get("host", "localhost")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not self._token and not is_loopback(name):  # another site's name may be made to point at this machine
            return 403, "Without a token, the service answers only to localhost and loopback addresses."
        if public:
            return None
        origin, site = headers.get("origin"), headers.get("sec-fetch-site", "none")
        if site not in ("same-origin", "none") or origin not in (None, f"http://{host}", f"https://{host}"):
            return 403, "A web page of another origin cannot use the service."
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token.encode())
        ):
            return 401, "Send the token, as `Authorization: Bearer TOKEN`."
        return None
