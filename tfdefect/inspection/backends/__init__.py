"""The ways to run a network, behind one interface.

A back end takes `images`, [N, height, width, channels] as `Spec.input` describes them, and returns named arrays whose
first axis is N. With K defect classes, the stage `inspect` gives:

classify   scores [N, K]; heat [N, h, w, K], 0 to 1
segment    probabilities [N, h, w, 1 + K], the background first, on a grid that may be coarser than the input
detect     boxes [N, D, 4] in input pixels, scores [N, D], classes [N, D]; suppressed, and padded with score 0
instances  as detect, and masks [N, D, m, m], probabilities that span each box

The stage `gate`, if there is one, runs first. Any stage may give defective [N, 1], novelty and evidence [N, h, w, _].
"""

from typing import Protocol

import numpy as np

BACKENDS = {
    "tflite": "tfdefect.inspection.backends.litert:open_file",
    "serving": "tfdefect.inspection.backends.serving:ServingBackend",
    "run": "tfdefect.models.backend:RunBackend",
    "savedmodel": "tfdefect.export.savedmodel_backend:SavedModelBackend",
}
"""The one plug-in point for higher layers, hence names and no imports. Each is called with (location, threads=…)."""
NEED_TENSORFLOW = {"run": "run folder", "savedmodel": "SavedModel"}
"""Their description is read first. Any other brings its own as `spec`, and `newest()` if its model can be replaced."""


class Backend(Protocol):
    stages: tuple[str, ...]
    batch: int
    """How many images one call should hold at most."""
    workers: int
    """How many threads may usefully call it at once."""

    def __call__(self, stage: str, images: np.ndarray) -> dict[str, np.ndarray]: ...
