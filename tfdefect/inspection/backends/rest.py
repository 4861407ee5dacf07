"""JSON requests to one model on TF Serving, with bounded retries."""

import http.client
import json
import os
import re
import time
from typing import Any
from urllib.parse import urlsplit

from tfdefect.core.errors import TfdefectError

TIMEOUT_SECONDS = 20.0
PAUSES = (0.2, 1.0)
"""Seconds before each retry."""
DOWN_SECONDS = 30.0
"""How long calls fail at once after the server has failed to answer, before it is tried again."""
BUSY = (408, 429, 502, 503, 504)
PATH = re.compile(r"(?P<model>.*/v1/models/[^/:]+)(?P<choice>/versions/\d+|/labels/[^/:]+)?(:predict)?/?")


class ServerDownError(TfdefectError):
    """The server gave no answer, even after retries."""


class NotServedError(TfdefectError):
    """The server does not have that model, or not that version of it."""


class Client:
    def __init__(self, url: str) -> None:
        try:
            self._address = urlsplit(url)
            self._port, path = self._address.port, PATH.fullmatch(self._address.path)
        except ValueError:
            path = None
        if path is None or not self._address.hostname:
            raise TfdefectError(f"{url} is not a model's URL. It should be like http://HOST:8501/v1/models/NAME.")
        try:
            self._timeout = max(float(os.environ.get("TFDEFECT_TIMEOUT", TIMEOUT_SECONDS)), 0.001)
        except ValueError as error:
            raise TfdefectError(f"TFDEFECT_TIMEOUT must be a number of seconds ({error}).") from error
        self.url, self._down_until, self._down_reason = url, 0.0, ""
        self.model, self.choice = path["model"], path["choice"] or ""
        """The model's path on the server, and the version or label after it."""

    def request(self, path: str, body: object = None) -> Any:
        start = time.monotonic()
        if start < self._down_until:
            raise ServerDownError(self._down_reason)
        for pause in *PAUSES, None:
            try:
                status, content = self._exchange(path, body)
                if status not in BUSY:
                    return self._parse(status, content)
                cause = f"HTTP {status}"
            except (OSError, http.client.HTTPException) as error:
                cause = str(error) or type(error).__name__
            if pause is None or time.monotonic() - start >= self._timeout:
                break
            time.sleep(pause)
        self._down_reason = f"The server at {self.url} does not answer ({cause})."
        self._down_until = time.monotonic() + DOWN_SECONDS
        raise ServerDownError(self._down_reason)

    def _exchange(self, path: str, body: object) -> tuple[int, bytes]:
        kind = http.client.HTTPSConnection if self._address.scheme == "https" else http.client.HTTPConnection
        connection = kind(self._address.hostname or "", self._port or kind.default_port, timeout=self._timeout)
        try:
            if body is None:
                connection.request("GET", path)
            else:
                connection.request("POST", path, json.dumps(body).encode(), {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def _parse(self, status: int, content: bytes) -> Any:
        try:
            reply = json.loads(content)  # unlike stricter parsers, it takes the NaN that the server may send
        except ValueError as error:
            raise TfdefectError(f"{self.url} answered with HTTP {status} and no JSON. Is it TF Serving?") from error
        if status != 200:
            cause = reply.get("error", reply) if isinstance(reply, dict) else reply
            kind = NotServedError if status == 404 else TfdefectError
            raise kind(f"{self.url} answered with HTTP {status}: {str(cause)[:500]}")
        return reply
