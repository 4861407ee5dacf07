"""The four ways to run a network, behind one interface.

A back end takes `images`, [N, height, width, channels] as `Spec.input` describes them, and returns named arrays whose
first axis is N. With K defect classes, the stage `inspect` gives:

classify   scores [N, K]; heat [N, h, w, K], 0 to 1
segment    probabilities [N, h, w, 1 + K], the background first, on a grid that may be coarser than the input;
           from some networks also defective [N, 1], the probability that the frame holds a defect
detect     boxes [N, D, 4] in input pixels, scores [N, D], classes [N, D]; suppressed, and padded with score 0
instances  as detect, and masks [N, D, m, m], probabilities that span each box

A cascade may also have the stage `gate`, which gives `defective` alone; `inspect` then gives only `probabilities`.
"""

from typing import Protocol

import numpy as np


class Backend(Protocol):
    stages: tuple[str, ...]
    batch: int
    """How many images one call should hold at most."""
    workers: int
    """How many threads may usefully call it at once."""

    def __call__(self, stage: str, images: np.ndarray) -> dict[str, np.ndarray]: ...
