"""From labelled photos to a pass/fail surface-defect inspector.

Each job is imported when it is first used, so that a device without TensorFlow can run the ones that do not need it.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "TfdefectError": "core.errors",
    "DataOptions": "datasets.options",
    "check": "datasets",
    "train": "training.train",
    "evaluate": "evaluation",
    "compare": "evaluation",
    "calibrate": "evaluation",
    "export_tflite": "export.tflite",
    "export_savedmodel": "export.savedmodel",
    "load": "inspection",
    "predict": "inspection",
    "benchmark": "inspection",
    "serve": "line",
    "Service": "line",
    "read_records": "line",
    "write_reviewed": "line",
    "build_network": "models.building",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
