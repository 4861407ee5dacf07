import json
import subprocess
from contextlib import contextmanager

import pytest
from line_helpers import BAD, GOOD, free_port, program, running, until
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion


@contextmanager
def broker(port):
    """Without a configuration file, mosquitto listens on loopback alone."""
    with subprocess.Popen([program("mosquitto"), "-p", str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def subscribed(port):
    client, heard = Client(CallbackAPIVersion.VERSION2), {}
    client.on_connect = lambda *_: client.subscribe("plant/7/#", qos=1)
    client.on_message = lambda _, __, note: heard.setdefault(note.topic, []).append(json.loads(note.payload))
    client.reconnect_delay_set(0.05, 0.05)
    client.connect_async("127.0.0.1", port)
    client.loop_start()
    try:
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


@pytest.mark.slow
def test_verdicts_and_heartbeats_reach_a_broker_that_comes_and_goes(tmp_path):
    port = free_port()
    program("mosquitto")
    with running(tmp_path, mqtt=f"mqtt://me:secret@127.0.0.1:{port}/plant/7") as line:
        assert "secret" not in until(lambda: line.problems().get("mqtt"))
        assert line.post(GOOD).json()["verdict"] == "pass"
        with broker(port), subscribed(port) as heard:
            assert until(lambda: heard.get("plant/7/heartbeat"))[0].items() >= {"status": "ok", "last_id": 1}.items()
            replies = [line.post(BAD, "a").json(), line.post(b"?", "b").json()]
            until(lambda: heard.get("plant/7/verdict", [])[-2:] == replies)
        until(lambda: "mqtt" in line.problems())
        with broker(port), subscribed(port) as heard:
            until(lambda: heard.get("plant/7/heartbeat"))
            line.service.__exit__()
            until(lambda: heard["plant/7/heartbeat"][-1] == {"status": "down"})
