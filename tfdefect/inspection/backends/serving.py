"""Calls a model on TF Serving through its REST API."""

import base64
import logging
import threading
import time
from contextlib import suppress
from typing import Any

import cv2
import numpy as np

from tfdefect.artifacts.description import decode_spec
from tfdefect.core.errors import TfdefectError
from tfdefect.inspection.backends.rest import Client, NotServedError
from tfdefect.inspection.backends.signatures import stage_outputs, stage_signatures

logger = logging.getLogger(__name__)
LOOK_SECONDS = 5.0
"""How often the server is asked which version the URL means."""


class ServingBackend:
    """One version with its own description, so that a hot swap cannot mix thresholds and weights."""

    batch, workers = 4, 2

    def __init__(self, url: str, threads: int | None = None) -> None:
        self.url, self._client = url, Client(url)
        try:
            self.version, offered = self._metadata()
            self._predict = f"{self._client.model}/versions/{self.version}:predict"
            reply = self._client.request(self._predict, {"signature_name": "describe", "instances": [0]})
            self.spec = decode_spec(reply["predictions"][0], url)
            self._signatures = stage_signatures(offered)
            self._names = {stage: list(offered[_encoded(name)]["outputs"]) for stage, name in self._signatures.items()}
        except (LookupError, TypeError, ValueError) as error:
            raise TfdefectError(f"{url} does not answer like a tfdefect model on TF Serving.") from error
        self.stages = tuple(self._signatures)
        self._newest, self._looked, self._gone, self._lock = self, time.monotonic(), False, threading.Lock()

    def _metadata(self) -> tuple[int, dict[str, Any]]:
        """The version that the URL means now, and its signatures. The status endpoint would ignore a label."""
        reply = self._client.request(f"{self._client.model}{self._client.choice}/metadata")
        return int(reply["model_spec"]["version"]), reply["metadata"]["signature_def"]["signature_def"]

    def newest(self) -> "ServingBackend":
        """The back end of the version that the URL means by now: a new export, or a label that has moved."""
        with self._lock:
            if self._newest._gone or time.monotonic() > self._looked + LOOK_SECONDS:
                with suppress(TfdefectError, LookupError, TypeError, ValueError):  # the image's own call will say why
                    if self._newest._metadata()[0] != self._newest.version:
                        self._newest = ServingBackend(self.url)
                        logger.info("%s is now version %d.", self.url, self._newest.version)
                self._looked, self._newest._gone = time.monotonic(), False
            return self._newest

    def __call__(self, stage: str, images: np.ndarray) -> dict[str, np.ndarray]:
        """In the row format: a columnar reply has one number to a line, and is three times the size."""
        signature, names = self._signatures[stage], self._names[stage]
        files = [cv2.imencode(".png", image[:, :, ::-1])[1].tobytes() for image in images]
        instances = [{"b64": base64.b64encode(file).decode()} for file in files]
        try:
            reply = self._client.request(self._predict, {"signature_name": _encoded(signature), "instances": instances})
        except NotServedError:
            self._gone = True
            raise
        rows = reply["predictions"]
        if len(names) == 1:  # the server leaves out the name of a sole output
            rows = [{names[0]: row} for row in rows]
        outputs = {name: np.array([row[name] for row in rows], np.float32) for name in names}
        return stage_outputs(outputs, signature, self.spec)


def _encoded(signature: str) -> str:
    return "encoded" if signature == "serving_default" else f"encoded_{signature}"
