"""Starting, tending and stopping the whole service."""

import logging
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Self

import uvicorn

from tfdefect.artifacts.model_files import Model
from tfdefect.core.errors import TfdefectError
from tfdefect.line.model import LiveModel
from tfdefect.line.mqtt import Publisher
from tfdefect.line.problems import Problems, cause
from tfdefect.line.records.store import Store
from tfdefect.line.settings import Settings
from tfdefect.line.station import Station
from tfdefect.line.status import Status
from tfdefect.line.watching import Watcher
from tfdefect.line.web.app import make_app
from tfdefect.line.web.intake import Intake

logger = logging.getLogger(__name__)


class Service:
    """`with Service(model, port=0) as service:` serves at `service.url` in the background until the block ends.

    The keywords are the fields of `tfdefect.line.settings.Settings`, named as the options of `tfdefect serve`.
    """

    def __init__(self, model: Model, **options: Any) -> None:
        self.model, self.settings, self.url = model, Settings(**options), ""

    def __enter__(self) -> Self:
        settings, problems, self._stop = self.settings, Problems(), threading.Event()
        publisher = Publisher(settings.mqtt, problems) if settings.mqtt else None
        model = LiveModel(self.model, settings.rules, settings.threads)
        with ExitStack() as self._running:
            listener = self._running.enter_context(self._listen())
            store = self._running.enter_context(closing(Store(Path(settings.records), int(settings.keep_gb * 1e9))))
            self.station = station = Station(settings, model, store, problems, publisher)
            watcher = Watcher(Path(settings.watch), station, self._stop) if settings.watch is not None else None
            self.status = status = Status(station, watcher)
            if publisher:
                self._running.enter_context(closing(publisher)).start()
                self._repeat(1.0, "mqtt", lambda: publisher.heartbeat(status.health()))
            self._repeat(0.5, "model", lambda: model.refresh(problems))
            self._repeat(1.0, "records", self._tend_records)
            self._repeat(1.0, "drift", status.check_drift)
            for job in (watcher.listen, watcher.run) if watcher else ():
                self._start(job, self._stop.set)
            self._serve(make_app(station, status, self._running.enter_context(closing(Intake(station)))), listener)
            self._running = self._running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        """Requests under way are answered first."""
        self._running.close()

    def _listen(self) -> socket.socket:
        host, port = self.settings.host, self.settings.port
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise TfdefectError(f"Cannot listen at {host}, port {port}: {cause(error)}. See --port.") from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else a reply's body waits 40 ms for an ACK
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        return listener

    def _serve(self, app: Any, listener: socket.socket) -> None:
        quiet: dict[str, Any] = {"log_config": None, "log_level": "error", "access_log": False, "server_header": False}
        plain: dict[str, Any] = {"lifespan": "off", "ws": "none", "proxy_headers": False, "workers": 1}
        grace = int(self.settings.deadline) + 15
        server = uvicorn.Server(
            uvicorn.Config(app, **quiet, **plain, timeout_keep_alive=3600, timeout_graceful_shutdown=grace)
        )
        self.thread = self._start(lambda: server.run([listener]), lambda: setattr(server, "should_exit", True))
        while not server.started:
            if not self.thread.is_alive():
                raise TfdefectError("The web server did not start.")
            time.sleep(0.005)

    def _start(self, job: Callable[[], object], stop: Callable[[], object]) -> threading.Thread:
        thread = threading.Thread(target=job, daemon=True)
        thread.start()
        self._running.callback(thread.join)
        self._running.callback(stop)
        return thread

    def _repeat(self, seconds: float, subject: str, chore: Callable[[], object]) -> None:
        def loop() -> None:
            while not self._stop.wait(seconds):
                try:
                    chore()
                except Exception as error:
                    self.station.problems.report(subject, f"{cause(error)}.")

        self._start(loop, self._stop.set)

    def _tend_records(self) -> None:
        if "records" in self.station.problems.current():
            self.station.store.check()
            self.station.problems.report("records", None)
        self.station.store.flush()


def serve(model: Model, **options: Any) -> None:
    """Run `tfdefect serve`, with the keywords of `Service`, until Ctrl+C or SIGTERM."""
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        service = stack.enter_context(Service(model, **options))
        logger.info(f"Serving at {service.url}, with records in {service.settings.records}. Ctrl+C stops it.")
        while service.thread.is_alive():
            time.sleep(0.2)
        raise TfdefectError("The web server has stopped.")
