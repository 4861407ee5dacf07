"""Calls a model on TF Serving through its REST API."""

import base64
import http.client
import json
import os
import re
import time
from typing import Any
from urllib.parse import urlsplit

import cv2
import numpy as np

from tfdefect.artifacts.description import decode_spec
from tfdefect.core.errors import TfdefectError
from tfdefect.tasks import TASKS

TIMEOUT_SECONDS = 20.0
PAUSES = (0.2, 1.0)
"""Seconds before each retry."""
DOWN_SECONDS = 30.0
"""How long calls fail at once after the server has failed to answer, before it is tried again."""
BUSY = (408, 429, 502, 503, 504)
PATH = re.compile(r"(?P<model>.*/v1/models/[^/:]+)(?P<choice>/versions/\d+|/labels/[^/:]+)?(:predict)?/?")


class ServerDownError(TfdefectError):
    """The server gave no answer, even after retries."""


class ServingBackend:
    """Keeps to the version that was newest at the start, so that a hot swap cannot mix thresholds and weights."""

    stages: tuple[str, ...] = ("inspect",)
    batch, workers = 4, 2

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
        try:
            states = self._request(path["model"] + (path["choice"] or ""))["model_version_status"]
            versions = [int(state["version"]) for state in states if state["state"] == "AVAILABLE"]
            if not versions:
                raise ServerDownError(f"The server has no version of {url} ready.")
            self.version = max(versions)
            self._predict = f"{path['model']}/versions/{self.version}:predict"
            reply = self._request(self._predict, {"signature_name": "describe", "inputs": {"request": [0]}})
            self.spec = decode_spec(reply["outputs"][0], url)
        except (LookupError, TypeError, ValueError) as error:
            raise TfdefectError(f"{url} does not answer like a tfdefect model on TF Serving.") from error

    def __call__(self, stage: str, images: np.ndarray) -> dict[str, np.ndarray]:
        files = [cv2.imencode(".png", image[:, :, ::-1])[1].tobytes() for image in images]
        inputs = {"image_bytes": [{"b64": base64.b64encode(file).decode()} for file in files]}
        outputs = self._request(self._predict, {"signature_name": "encoded", "inputs": inputs})["outputs"]
        names = TASKS[self.spec.task].outputs
        if not isinstance(outputs, dict):  # the server leaves out the name of a sole output
            outputs = {names[0]: outputs}
        return {name: np.array(outputs[name], np.float32) for name in (*names, "heat", "defective") if name in outputs}

    def _request(self, path: str, body: object = None) -> Any:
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
            raise TfdefectError(f"{self.url} answered with HTTP {status}: {str(cause)[:500]}")
        return reply
