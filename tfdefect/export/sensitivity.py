"""Finding the layers that int8 harms most."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfdefect.export.conversion import Quantiser
from tfdefect.inspection.backends.litert import LiteRTBackend

SECTIONS = 10
DRIFT_PER_POINT = 0.15
"""How far the scores may move, as a share of their sum, for each point that the export may lose. A small validation
set can hide a larger drift by luck, which other images then pay for."""


def _scores(flatbuffer: bytes, images: np.ndarray) -> list[np.ndarray]:
    """A segmenter's are split by class, since mIoU gives a class of small defects as much weight as any."""
    backend = LiteRTBackend(flatbuffer)
    outputs = {name: value for stage in backend.stages for name, value in backend(stage, images).items()}
    if "probabilities" not in outputs:
        return [outputs["scores"]]
    weight = outputs["defective"][:, None, None] if "defective" in outputs else 1
    return list(np.moveaxis(outputs["probabilities"][..., 1:] * weight, -1, 0))


def ever_more_float(quantiser: Quantiser, images: Sequence[np.ndarray], max_loss: float) -> Iterator[list[str]]:
    """Growing sets of operators to keep in float, never all, from the first under which the scores hold still.

    The network is cut into sections, which are ranked by how far the scores move when that section alone is int8.
    """
    batch, operators = np.stack(images), quantiser.operators
    exact, limit = _scores(quantiser.calibrated, batch), DRIFT_PER_POINT * max(max_loss, 1)

    def drift(keep_float: Sequence[str]) -> float:
        pairs = zip(_scores(quantiser(keep_float), batch), exact, strict=True)
        return float(np.mean([np.abs(found - wanted).sum() / (wanted.sum() + 1) for found, wanted in pairs]))

    if steady := drift([]) <= limit:
        yield []
    sections = [part.tolist() for part in np.array_split(np.array(operators), min(SECTIONS, len(operators)))]
    sections.sort(key=lambda section: -drift([name for name in operators if name not in section]))
    for count in range(1, len(sections)):
        kept = [name for section in sections[:count] for name in section]
        if steady := steady or count == len(sections) - 1 or drift(kept) <= limit:
            yield kept
