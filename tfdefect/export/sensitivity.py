"""Finding the layers that int8 harms most."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfdefect.export.conversion import Quantiser
from tfdefect.inspection.backends.litert import LiteRTBackend

SECTIONS = 10
SCORES = ("defective", "probabilities", "scores")


def _scores(flatbuffer: bytes, images: np.ndarray) -> np.ndarray:
    backend = LiteRTBackend(flatbuffer)
    outputs = {name: value for stage in backend.stages for name, value in backend(stage, images).items()}
    # Weighted so that each output counts alike, however many values it has.
    return np.concatenate([outputs[name].ravel() / outputs[name].size ** 0.5 for name in SCORES if name in outputs])


def ever_more_float(quantiser: Quantiser, images: Sequence[np.ndarray]) -> Iterator[list[str]]:
    """Growing sets of operators to keep in float, starting with none, and never all.

    The network is cut into sections, which are ranked by how far the scores move when that section alone is int8.
    """
    yield []
    batch, operators = np.stack(images), quantiser.operators
    sections = [part.tolist() for part in np.array_split(np.array(operators), min(SECTIONS, len(operators)))]
    exact = _scores(quantiser.calibrated, batch)

    def harm(section: list[str]) -> float:
        return float(np.square(_scores(quantiser(set(operators) - set(section)), batch) - exact).sum())

    kept: list[str] = []
    for section in sorted(sections, key=harm, reverse=True)[:-1]:
        kept = kept + section
        yield kept
