"""Runs a SavedModel through the signature that TF Serving offers."""

from pathlib import Path

import numpy as np

from tfdefect.core.errors import TfdefectError
from tfdefect.core.runtime import load_tensorflow
from tfdefect.core.threads import cores
from tfdefect.models.backend import limit_threads, run_batch


class SavedModelBackend:
    stages: tuple[str, ...] = ("inspect",)
    batch = 4

    def __init__(self, folder: Path, threads: int | None = None) -> None:
        limit_threads(threads)
        load_tensorflow()
        import tensorflow as tf

        self.workers = threads or cores()
        try:
            self._model = tf.saved_model.load(str(folder))
            self._run = self._model.signatures["serving_default"]
        except Exception as error:  # TensorFlow reports a damaged file as any of a dozen types
            raise TfdefectError(f"{folder} is damaged: TensorFlow cannot load it ({type(error).__name__}).") from error
        self._type = self._run.structured_input_signature[1]["image"].dtype.as_numpy_dtype

    def __call__(self, stage: str, images: np.ndarray) -> dict[str, np.ndarray]:
        return run_batch(self._run, images.astype(self._type, copy=False))
