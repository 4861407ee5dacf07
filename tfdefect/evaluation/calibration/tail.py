"""A threshold from clean parts alone."""

import math
from collections.abc import Sequence

import numpy as np

from tfdefect.evaluation.calibration.search import logit, sigmoid

USUAL_TAIL, USUAL_WEIGHT = 0.48, 3
"""The tail's assumed scale in logits, which is 8% of a distance from the good parts, and how many scores that
assumption is worth. It decides for a handful."""


def threshold_for_overkill(clean_scores: Sequence[float] | np.ndarray, share: float) -> float:
    """The score that `share` of new clean parts are expected to reach, from one or more held-out scores.

    The highest logits are taken to fall off exponentially, and the estimate allows for how few they are. One far above
    the rest, as of a defective part among the good ones, counts for little, and may stay above the threshold.
    """
    logits = np.sort(logit(np.asarray(clean_scores, float)))
    total = len(logits)
    count = min(total // 2, round(max(1.5 * math.sqrt(total), 4 * share * total)))
    beyond = (count + 1) / (total + 1)  # the chance that a new score passes the start of the tail
    if share >= beyond:
        return float(sigmoid(np.quantile(logits, 1 - share) + 1e-4))
    start, weight = logits[-count - 1], count + USUAL_WEIGHT
    excess, usual = logits[total - count :] - start, USUAL_TAIL * USUAL_WEIGHT
    lower_middle = excess[(count - 1) // 2] if count > 1 else USUAL_TAIL
    rough = (count * lower_middle / math.log(2) + usual) / weight
    spread = excess.clip(max=rough * (math.log(count + 1) + 2.5)).sum() + usual
    place = start + spread * ((beyond / (share or 0.1 / max(total, 100))) ** (1 / weight) - 1)
    return float(sigmoid(place if share else max(place, logits[-1] + spread / weight)))
