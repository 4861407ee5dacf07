"""Runs a Keras network: a stored run's, or the one in training."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.core.runtime import load_tensorflow
from tfdefect.core.threads import cores
from tfdefect.models.recipe import stored_recipe
from tfdefect.models.registry import build_model

if TYPE_CHECKING:
    from tfdefect.models.model import Model


def limit_threads(threads: int | None) -> None:
    """TensorFlow reads this when it starts, so it holds for the rest of the process."""
    if threads:
        os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ["TF_NUM_INTEROP_THREADS"] = str(threads)


def run_batch(function: Callable, images: np.ndarray) -> dict[str, np.ndarray]:
    """On AVX2, oneDNN runs a batch of one 100 times slower than a batch of two, so a lone image is doubled."""
    lone = len(images) == 1 and os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1"
    images = images if images.dtype == np.uint8 else images.astype(np.int32, copy=False)
    outputs = function(image=np.repeat(images, 2, 0) if lone else images)
    return {name: value.numpy()[: len(images)] for name, value in outputs.items()}


def load_model(folder: RunFolder) -> "Model":
    """Rebuild a run's network from its description. Only arrays are read, so a stranger's run executes no code."""
    recipe, spec, weights = stored_recipe(folder), folder.spec(), folder.weights()
    load_tensorflow()
    from tfdefect.models.screen.model import Screen, Screened
    from tfdefect.models.weights import set_weights

    try:
        model = build_model(recipe, spec)
        if spec.guard is not None:
            model = Screened(model, Screen(recipe, spec))
        set_weights(model.network, weights)
    except (KeyError, ValueError) as error:
        raise TfdefectError(f"{folder.path} is damaged: its weights do not fit its recipe ({error}).") from error
    return model


class KerasBackend:
    """Traces the very functions that the exports hold."""

    batch = 8

    def __init__(self, model: "Model", threads: int | None = None) -> None:
        self.model, self.stages, self.workers = model, tuple(model.stages()), threads or cores()
        self._traced: dict = {}
        self._lock = threading.Lock()

    def warm_up(self) -> None:
        from tfdefect.models.model import trace

        with self._lock:
            image = self.model.image_spec(None)
            for name, stage in self.model.stages().items():
                if name not in self._traced:
                    self._traced[name] = trace(stage, image)
                    self._traced[name](image=np.zeros([2, *image.shape[1:]], image.dtype.as_numpy_dtype))

    def __call__(self, stage: str, images: np.ndarray) -> dict[str, np.ndarray]:
        if stage not in self._traced:
            self.warm_up()
        return run_batch(self._traced[stage], images)


class RunBackend(KerasBackend):
    def __init__(self, folder: Path, threads: int | None = None) -> None:
        limit_threads(threads)
        super().__init__(load_model(RunFolder(folder)), threads)
