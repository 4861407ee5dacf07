"""What a detector does with spare time: more pixels for minutes of training, more views for milliseconds a part."""

import math
from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from tfdefect.artifacts.description import Input
from tfdefect.datasets.sample import Sample
from tfdefect.models.detection.settings import box_sizes
from tfdefect.models.settings import Recipe
from tfdefect.tasks import Task
from tfdefect.training.planning.frame import choose_frame, whole_side
from tfdefect.training.planning.pace import INSPECTING_SLOWNESS, frames_per_part, inspecting_ms, network_ms

GREATEST_DETAIL = 4.0
LEAST_CROP, DEFECTS_PER_CROP = 128, 2.5


def choose_detail(recipe: Recipe, samples: Sequence[Sample], task: Task) -> None:
    """The pixels grow with the budget, unless the network would then take over half of `max_ms`."""
    if recipe.input.detail:
        return
    recipe.input.detail = round(min(max(math.sqrt(recipe.minutes), 1), GREATEST_DETAIL), 2) if task.ranked else 1.0
    while recipe.screen.max_ms and recipe.input.detail > 1:
        choose_frame((trial := deepcopy(recipe)).input, samples, task)
        if network_ms(trial) <= recipe.screen.max_ms / 2:
            break
        recipe.input.detail = round(max(recipe.input.detail - 0.25, 1), 2)


def fitting_crop(samples: Sequence[Sample], size: Input) -> int:
    """Enough to show most defects in their surroundings. More would spend each step on background."""
    return whole_side(max(DEFECTS_PER_CROP * float(np.quantile(box_sizes(samples, size).max(1), 0.8)), LEAST_CROP))


def affordable_runs(recipe: Recipe, samples: Sequence[Sample], task: Task) -> int:
    """How often the network can run on each frame within `max_ms`."""
    if not recipe.screen.max_ms:
        return 1
    used = inspecting_ms(recipe, task) if recipe.screen.encoder in INSPECTING_SLOWNESS else network_ms(recipe)
    spare = recipe.screen.max_ms / frames_per_part(recipe, samples) - used
    return 1 + max(int(spare / network_ms(recipe)), 0)
