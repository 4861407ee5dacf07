"""From whatever names a model to an inspector."""

from pathlib import Path

import cv2

from tfdefect.artifacts import model_files
from tfdefect.artifacts.description import Spec
from tfdefect.core.errors import TfdefectError
from tfdefect.core.runtime import require_tensorflow
from tfdefect.core.threads import usable
from tfdefect.inspection.backends import Backend
from tfdefect.inspection.following import Follower
from tfdefect.inspection.inspector import Inspector
from tfdefect.inspection.rules.rule_file import Rules, read_rules


def describe(model: model_files.Model) -> Spec:
    """The description of anything that `load` takes, without loading its network."""
    return load(model).spec if model_files.is_url(model) else model_files.read_spec(model)


def load(model: model_files.Model, rules: Rules | Path | str | None = None, threads: int | None = None) -> Inspector:
    """Load a run folder, a .tflite file, a SavedModel folder or its parent, or a TF Serving URL.

    `rules`, or the file that it names, replaces those stored in the model. `threads` defaults to every core.
    """
    if isinstance(rules, str | Path):
        rules = read_rules(rules)
    if threads is not None:
        if threads < 1:
            raise TfdefectError(f"threads must be at least 1; got {threads}.")
        threads = usable(threads)
        cv2.setNumThreads(threads)
    if model_files.is_url(model):
        from tfdefect.inspection.backends.serving import ServingBackend

        server = ServingBackend(str(model))
        return Follower(server.spec, server, rules, threads)
    kind, path = model_files.locate(model)
    if kind == "tflite":
        from tfdefect.inspection.backends.litert import LiteRTBackend

        flatbuffer, spec = model_files.unpack_tflite(path)
        return Inspector(spec, LiteRTBackend(flatbuffer, threads), rules, threads)

    spec = model_files.read_spec(path)
    if rules is not None:
        rules.check(spec)  # before the seconds that TensorFlow takes to load
    require_tensorflow(f"The {'run folder' if kind == 'run' else 'SavedModel'} {path}")
    backend: Backend
    if kind == "run":
        from tfdefect.models.backend import RunBackend

        backend = RunBackend(path, spec, threads)
    else:
        from tfdefect.export.savedmodel_backend import SavedModelBackend

        backend = SavedModelBackend(path, threads)
    return Inspector(spec, backend, rules, threads)
