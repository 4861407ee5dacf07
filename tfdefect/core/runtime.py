"""Importing TensorFlow, set up for this work and without its start-up chatter."""

import gc
import importlib
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from tfdefect.core.errors import TfdefectError

_STDERR_LOCK = threading.RLock()


def fill_standard_descriptors() -> None:
    """A daemon may have closed them. The next file to be opened would then receive what libraries print."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


@contextmanager
def quiet() -> Iterator[None]:
    """Drop what is written to the process's stderr; TensorFlow's converter and LiteRT have no switch for it."""
    fill_standard_descriptors()
    with _STDERR_LOCK, open(os.devnull, "wb") as sink:
        saved = os.dup(2)
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


@contextmanager
def _for_good() -> Iterator[None]:
    """For a million lasting objects, which the garbage collector would otherwise walk again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        if collecting:
            gc.enable()


def require_tensorflow(job: str) -> None:
    """A device has none. Checking costs nothing, unlike importing."""
    if find_spec("tensorflow") is None:
        raise TfdefectError(
            f"{job} needs TensorFlow, which is not installed here. Without it, only the files of "
            "`tfdefect export RUN --format tflite` run."
        )


def load_tensorflow(training: bool = False) -> None:
    """Call this before importing a module that needs TensorFlow, and after every check that does not."""
    if "keras" in sys.modules:
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if training:  # oneDNN is off by default on AVX2 processors, where it trains a third faster
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    with quiet(), _for_good():
        importlib.import_module("tensorflow").config.list_physical_devices()
        importlib.import_module("keras")
    for name in "tensorflow", "absl":
        logging.getLogger(name).setLevel(logging.ERROR)
