"""Runs a .tflite file with LiteRT alone."""

import threading
from queue import Empty, SimpleQueue

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tfdefect.core.errors import TfdefectError
from tfdefect.core.runtime import quiet
from tfdefect.core.threads import cores, in_worker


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
    """A lone frame gets every thread. Tiles and folders go faster through one single-thread interpreter per core."""

    batch = 1

    def __init__(self, flatbuffer: bytes, threads: int | None = None) -> None:
        self.workers, self._flatbuffer = threads or cores(), flatbuffer
        try:
            with quiet():
                self._shared = _Session(flatbuffer, self.workers)
        except (ValueError, RuntimeError, KeyError) as error:
            raise TfdefectError(f"LiteRT cannot load the network ({error}). Try a newer ai-edge-litert.") from error
        self.stages = tuple(self._shared.runners)
        self._lock, self._idle = threading.Lock(), SimpleQueue[_Session]()

    def __call__(self, stage: str, images: np.ndarray) -> dict[str, np.ndarray]:
        if not in_worker():
            with self._lock:
                return self._shared(stage, images)
        try:
            session = self._idle.get_nowait()
        except Empty:
            session = _Session(self._flatbuffer, 1)
        outputs = session(stage, images)
        self._idle.put(session)
        return outputs
