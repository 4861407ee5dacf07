"""Runs a .tflite file with LiteRT alone."""

import threading
import time
from pathlib import Path
from queue import Empty, SimpleQueue

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tfdefect.artifacts.description import Spec
from tfdefect.artifacts.model_files import unpack_tflite
from tfdefect.core.errors import TfdefectError
from tfdefect.core.runtime import quiet
from tfdefect.core.threads import cores, in_worker

CROWDED_SECONDS = 0.25
"""How long after two calls have overlapped each call keeps to one core."""


class _Session:
    """One interpreter, which one thread may use at a time."""

    def __init__(self, flatbuffer: bytes, threads: int) -> None:
        interpreter = Interpreter(model_content=flatbuffer, num_threads=threads)
        interpreter.allocate_tensors()
        self.runners = {name: interpreter.get_signature_runner(name) for name in interpreter.get_signature_list()}
        self.types = {name: runner.get_input_details()["image"]["dtype"] for name, runner in self.runners.items()}

    def __call__(self, stage: str, images: np.ndarray) -> dict[str, np.ndarray]:
        run, images = self.runners[stage], np.ascontiguousarray(images, self.types[stage])
        if len(images) == 1:
            return run(image=images)
        rows = [run(image=image[None]) for image in images]
        return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


class LiteRTBackend:
    """A lone frame gets every thread. Calls that overlap go faster through a single-thread interpreter per core."""

    batch = 1

    def __init__(self, flatbuffer: bytes, threads: int | None = None, spec: Spec | None = None) -> None:
        self.workers, self._flatbuffer, self.spec = threads or cores(), flatbuffer, spec
        try:
            with quiet():
                self._shared = _Session(flatbuffer, self.workers)
        except (ValueError, RuntimeError, KeyError) as error:
            raise TfdefectError(f"LiteRT cannot load the network ({error}). Try a newer ai-edge-litert.") from error
        self.stages = tuple(self._shared.runners)
        self._lock, self._idle = threading.Lock(), SimpleQueue[_Session]()
        self._turns, self._crowded_until = threading.Semaphore(self.workers), 0.0
        self._made = 0

    def __call__(self, stage: str, images: np.ndarray) -> dict[str, np.ndarray]:
        if not in_worker() and time.monotonic() >= self._crowded_until and self._lock.acquire(blocking=False):
            try:
                return self._shared(stage, images)
            finally:
                self._lock.release()
        with self._turns:
            if not in_worker() and (self._lock.locked() or self._idle.qsize() < self._made):
                self._crowded_until = time.monotonic() + CROWDED_SECONDS
            try:
                session = self._idle.get_nowait()
            except Empty:
                session, self._made = _Session(self._flatbuffer, 1), self._made + 1
            try:
                return session(stage, images)
            finally:
                self._idle.put(session)


def open_file(path: Path, threads: int | None = None) -> LiteRTBackend:
    flatbuffer, spec = unpack_tflite(path)
    return LiteRTBackend(flatbuffer, threads, spec)
