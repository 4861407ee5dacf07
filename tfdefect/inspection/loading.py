"""From whatever names a model to an inspector."""

import pkgutil
from pathlib import Path

import cv2

from tfdefect.artifacts import model_files
from tfdefect.artifacts.description import Spec
from tfdefect.core.errors import TfdefectError
from tfdefect.core.runtime import require_tensorflow
from tfdefect.core.threads import usable
from tfdefect.inspection.backends import BACKENDS, NEED_TENSORFLOW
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
    kind, location = ("serving", str(model)) if model_files.is_url(model) else model_files.locate(model)
    spec = None
    if kind in NEED_TENSORFLOW:
        spec = model_files.read_spec(location)
        if rules is not None:
            rules.check(spec)  # before the seconds that TensorFlow takes to load
        require_tensorflow(f"The {NEED_TENSORFLOW[kind]} {location}")
    backend = pkgutil.resolve_name(BACKENDS[kind])(location, threads=threads)
    return (Follower if hasattr(backend, "newest") else Inspector)(spec or backend.spec, backend, rules, threads)
