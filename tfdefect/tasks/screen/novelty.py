"""From the memory's map to regions that are unlike all that the model was shown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tfdefect.core.defects import UNKNOWN, Defect
from tfdefect.tasks.screen.cells import CellMap

SHARPNESS = 3
"""A squared distance q scores q³ / (1 + q³): a half at the threshold, and 0.1 at 0.7 of its distance."""
HALO, GLOW = 3, 7
"""For how many cells around a defect the encoder sees it plainly, and at all."""
FIRST_GLOW = 0.25
"""The share of a defect's own q that the first cell past its halo may have. It halves with each further cell."""


def unknown_regions(novelty: CellMap, least: float, known: Sequence[Defect] = ()) -> tuple[Defect, ...]:
    """A region keeps its whole shape, and scores the most that the known defects leave unexplained in one cell."""
    left, regions = _unexplained(novelty, known) if known else novelty, []
    for spot in novelty.spots(least):
        if (score := left.highest(spot.window, spot.cells)[0]) or not known:
            mask = novelty.outline(spot)
            regions.append(Defect(UNKNOWN, mask.box, mask, score))
    return tuple(sorted(regions, key=lambda region: -region.score))


def _unexplained(novelty: CellMap, known: Sequence[Defect]) -> CellMap:
    scores = novelty.values.copy()
    for defect in known:
        window, steps = novelty.around(defect, GLOW)
        own = novelty.values[window].astype(float).clip(max=1 - 1e-7)
        squares = (own / (1 - own)) ** (1 / SHARPNESS)
        glow = squares[steps <= 1].max() * FIRST_GLOW * 0.5 ** (steps - HALO - 1)
        odds = np.where(steps > HALO, (squares - glow).clip(0), 0) ** SHARPNESS
        np.minimum(scores[window], odds / (1 + odds), out=scores[window], where=steps <= GLOW)
    return replace(novelty, values=scores)
