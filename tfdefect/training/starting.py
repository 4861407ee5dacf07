"""A run's first weights: another run's, or an ImageNet network's, copied or narrowed."""

import logging

import numpy as np
from safetensors.numpy import load_file

from tfdefect.errors import TfdefectError
from tfdefect.networks.narrowing import can_narrow, narrow_from
from tfdefect.networks.weights import inherit_weights, load_pretrained
from tfdefect.pipeline.views import Views
from tfdefect.tasks.task import Task
from tfdefect.training.folder import RunFolder
from tfdefect.training.pretrained import find_weights

logger = logging.getLogger(__name__)
NARROWING_PIXELS, FEWEST_VIEWS = 250_000, 12


def start_weights(task: Task, views: Views, parent: str) -> None:
    recipe, model = task.recipe, task.model
    if parent:
        folder = RunFolder(parent)
        inherit_weights(model, folder.weights(), len(folder.spec().classes), len(task.spec.classes))
    elif recipe.is_pretrained:
        source = load_file(find_weights(recipe.pretrained))
        if can_narrow(model, source):
            rng, count = np.random.default_rng(recipe.seed), NARROWING_PIXELS // (views.shape[0] * views.shape[1])
            images = np.stack([views.draw(rng).pixels for _ in range(max(count, FEWEST_VIEWS))])
            narrow_from(model, source, task.normalise(images))
            logger.info("The pretrained weights were narrowed to this network.")
        elif loaded := load_pretrained(model, source):
            logger.info("%d layers start from the pretrained weights.", loaded)
        else:
            raise TfdefectError(f"No layer of this {recipe.model} has the shape of one in {recipe.pretrained}.")
