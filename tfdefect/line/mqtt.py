"""Verdicts and a heartbeat for an MQTT broker."""

import json
import time
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tfdefect.core.errors import TfdefectError
from tfdefect.line.problems import Problems

PORTS = {"mqtt": 1883, "mqtts": 8883}
MOST_QUEUED = 1000
"""Verdicts that wait for a broker that is away. Later ones are only in the records."""
KEEP_ALIVE = 5


class Publisher:
    """Works on a thread of its own, so that a slow or absent broker never holds up a verdict."""

    def __init__(self, url: str, problems: Problems) -> None:
        try:
            address = urlsplit(url)
            self._host, self._port = address.hostname or "", address.port or PORTS[address.scheme]
            self.topic = unquote(address.path).strip("/") or "tfdefect"
            if not self._host or address.scheme not in PORTS or set("#+") & set(self.topic) or address.fragment:
                raise ValueError
        except (ValueError, KeyError):  # the URL may hold a password, so it is not repeated
            raise TfdefectError(
                "--mqtt should be like mqtt://HOST:1883/TOPIC, or mqtts://USER:PASSWORD@HOST."
            ) from None
        self._problems, self._client = problems, Client(CallbackAPIVersion.VERSION2)
        client = self._client
        if address.username:
            client.username_pw_set(unquote(address.username), address.password and unquote(address.password))
        if address.scheme == "mqtts":
            client.tls_set()
        client.will_set(f"{self.topic}/heartbeat", json.dumps({"status": "down"}), qos=1)
        client.max_queued_messages_set(MOST_QUEUED)
        client.reconnect_delay_set(1, 2)
        client.on_connect = lambda _client, _data, _flags, code, _properties: self._note(code.is_failure and code)
        client.on_connect_fail = lambda *_: self._note("no connection")
        client.on_disconnect = lambda *_: self._note("the connection was lost", first=True)

    def _note(self, fault: object, first: bool = False) -> None:
        if not (first and "mqtt" in self._problems.current()):
            text = f"Verdicts do not reach the MQTT broker at {self._host}:{self._port} ({fault}). Trying again."
            self._problems.report("mqtt", text if fault else None)

    def start(self) -> None:
        self._client.connect_async(self._host, self._port, KEEP_ALIVE)
        self._client.loop_start()

    def verdict(self, record: dict[str, Any]) -> None:
        self._client.publish(f"{self.topic}/verdict", json.dumps(record), qos=1)

    def heartbeat(self, health: dict[str, Any]) -> None:
        """Never queued or retained: an old one would speak for a service that has stopped."""
        if self._client.is_connected():
            self._client.publish(f"{self.topic}/heartbeat", json.dumps(health))

    def close(self) -> None:
        self._client.on_disconnect = None
        if self._client.is_connected():
            farewell = self._client.publish(f"{self.topic}/heartbeat", json.dumps({"status": "down"}), qos=1)
            until = time.monotonic() + 2
            while not farewell.rc and not farewell.is_published() and time.monotonic() < until:
                time.sleep(0.01)
        self._client.disconnect()
        self._client.loop_stop()
