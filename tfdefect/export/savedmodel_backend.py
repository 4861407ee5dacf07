"""Runs a SavedModel through the signatures that TF Serving offers."""

from pathlib import Path

import numpy as np

from tfdefect.artifacts.model_files import read_spec
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import plain_path
from tfdefect.core.runtime import load_tensorflow
from tfdefect.core.threads import cores
from tfdefect.inspection.backends.signatures import stage_outputs, stage_signatures
from tfdefect.models.backend import limit_threads, run_batch


class SavedModelBackend:
    batch = 4

    def __init__(self, folder: Path, threads: int | None = None) -> None:
        limit_threads(threads)
        load_tensorflow()
        import tensorflow as tf

        self.workers, self._spec = threads or cores(), read_spec(folder)
        try:
            with plain_path(folder) as plain:
                self._model = tf.saved_model.load(str(plain))
            self._signatures = stage_signatures(self._model.signatures)
            inputs = self._model.signatures["serving_default"].structured_input_signature[1]
        except Exception as error:  # TensorFlow reports a damaged file as any of a dozen types
            raise TfdefectError(f"{folder} is damaged: TensorFlow cannot load it ({type(error).__name__}).") from error
        self.stages, self._type = tuple(self._signatures), inputs["image"].dtype.as_numpy_dtype

    def __call__(self, stage: str, images: np.ndarray) -> dict[str, np.ndarray]:
        signature = self._signatures[stage]
        outputs = run_batch(self._model.signatures[signature], images.astype(self._type, copy=False))
        return stage_outputs(outputs, signature, self._spec)
