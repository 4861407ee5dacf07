"""A service on loopback around the tiny .tflite that calls bright pixels a scratch."""

import os
import shutil
import socket
import sys
import time
from contextlib import contextmanager

import cv2
import httpx
import pytest
from inspection.inspection_fakes import picture, write_tflite

from tfdefect.line import Service, read_records

COMMAND = [sys.executable, "-c", "from tfdefect_cli.main import main; main()"]


def encoded(*marks, suffix=".png", **options):
    return cv2.imencode(suffix, picture(*marks, **options))[1].tobytes()


GOOD, BAD = encoded((0, 0, 64, 64, 20)), encoded((10, 20, 40, 24))


def until(condition, seconds=60):
    """The condition's first true value. The limit only ends a test that has failed."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Line:
    def __init__(self, service, client):
        self.service, self.client, self.folder = service, client, service.settings.records

    def post(self, content, part_id=None, **options):
        return self.client.post("/inspect", content=content, params=part_id and {"part_id": part_id}, **options)

    def review(self, number, decision, label=None):
        return self.client.put(f"/records/{number}/review", json={"decision": decision, "label": label})

    def records(self, **filters):
        return list(read_records(self.folder, **filters))

    def wait_for(self, count):
        until(lambda: self.service.station.store.last >= count)
        return self.records()

    def problems(self):
        return self.client.get("/health").json()["problems"]


@contextmanager
def running(folder, model=None, **options):
    model = model or (
        folder / "model.tflite" if (folder / "model.tflite").exists() else write_tflite(folder / "model.tflite")
    )
    with (
        Service(model, **{"port": 0, "records": folder / "records", "threads": 2, "deadline": 60} | options) as service,
        httpx.Client(base_url=service.url, timeout=60, trust_env=False, verify=False) as client,
    ):
        yield Line(service, client)


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not on the PATH")
    return path
