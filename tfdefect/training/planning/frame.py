"""Choosing the size of a network's input, and whether images are shrunk to it or cut into tiles."""

import math
from collections.abc import Sequence

import numpy as np

from tfdefect.core.defects import Defect
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.sample import Sample
from tfdefect.models.settings import InputSettings
from tfdefect.tasks import Task

LEAST_DEFECT_THICKNESS = 1.0
"""In input pixels: what four defects in five must keep when an image shrinks. A box needs more, to be placed well."""
LARGEST_WHOLE_SIDE = 512
LARGEST_UNTILED = 1600
"""The side of the largest image that a model of good parts shrinks."""
LARGEST_DETAILED_SIDE = 640


def shrink_limit(defect: Defect, task: Task) -> float:
    """The smallest scale at which a defect stays visible."""
    x0, y0, x1, y1 = defect.box or (0, 0, 0, 0)
    area = max(defect.mask.area if defect.mask else (x1 - x0) * (y1 - y0), 1)
    return max(task.least_side / math.sqrt(area), LEAST_DEFECT_THICKNESS * max(x1 - x0, y1 - y0) / area)


def whole_side(length: float) -> int:
    return min(max(round(length / 32), 1) * 32, 4096)


def choose_frame(settings: InputSettings, samples: Sequence[Sample], task: Task, least_side: int = 0) -> float:
    """Shrink whole images to `side`² or `least_side`² pixels, or less far if the defects need it; else cut tiles.

    Returns the share of the frame's side that would do without `settings.detail`.
    """
    height, width = np.median([(sample.height, sample.width) for sample in samples], 0)
    side = math.sqrt(height * width)
    limits = [shrink_limit(defect, task) for sample in samples for defect in sample.defects if defect.box]
    # Without boxes the defects' size is unknown, and a large photo probably has small ones.
    needed = float(np.quantile(limits, 0.8)) * side if limits else min(side / 2.5, 320)
    if not task.names_classes:  # no label says how small a defect may be
        needed = side if side > LARGEST_UNTILED else min(side / 2.5, LARGEST_WHOLE_SIDE)
    wanted = min(max(settings.side, least_side, needed), side)
    if not task.shapes:
        if settings.mode == "tiles":
            raise TfdefectError("A classifier trains on whole images. To classify tiles, use --model seg-classifier.")
        settings.mode, wanted = "whole", min(wanted, LARGEST_WHOLE_SIDE)
    elif settings.mode == "auto" and settings.exact:  # the square squeezes the longer side most
        settings.mode = "whole" if min(needed / side, 1) * max(height, width) <= settings.side else "tiles"
    elif settings.mode == "auto":
        settings.mode = "whole" if wanted <= max(LARGEST_WHOLE_SIDE, settings.side) else "tiles"
    enough, free = wanted, settings.mode == "whole" and not (settings.exact or settings.height or settings.width)
    wanted = max(wanted, min(needed * settings.detail, LARGEST_DETAILED_SIDE, side) * free)
    if settings.exact:
        shape = whole_side(settings.side), whole_side(settings.side)
    elif settings.mode == "whole":
        shape = whole_side(height * wanted / side), whole_side(width * wanted / side)
    else:
        shape = whole_side(min(settings.side, height + 15)), whole_side(min(settings.side, width + 15))
    if not (settings.height or settings.width):  # small tiles must not be mostly overlap
        settings.overlap = settings.overlap * min(max(shape), settings.side) // max(settings.side, 1)
    settings.height, settings.width = settings.height or shape[0], settings.width or shape[1]
    settings.overlap = min(settings.overlap, min(settings.height, settings.width) // 2)
    return enough / wanted
