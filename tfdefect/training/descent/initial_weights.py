"""A run's first weights: another run's, or an ImageNet network's, copied or narrowed."""

import logging

import numpy as np
from safetensors.numpy import load_file

from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.models.backbones.narrowing import can_narrow, narrow_from
from tfdefect.models.model import GradientModel
from tfdefect.models.weights import inherit_weights, load_pretrained
from tfdefect.training.data.sampling import Sampler
from tfdefect.training.planning.pretrained import find_weights

logger = logging.getLogger(__name__)
NARROWING_PIXELS, FEWEST_VIEWS = 250_000, 12


def start_weights(model: GradientModel, views: Sampler, parent: str) -> None:
    recipe, network = model.recipe, model.network
    if parent:
        folder = RunFolder(parent)
        known = len(folder.spec().classes)
        inherit_weights(network, folder.weights(), known, len(model.spec.classes), model.pixel_major)
    elif recipe.is_pretrained:
        source = load_file(find_weights(recipe.pretrained))
        if can_narrow(network, source):
            rng, count = np.random.default_rng(recipe.seed), NARROWING_PIXELS // (views.shape[0] * views.shape[1])
            images = np.stack([views.draw(rng).pixels for _ in range(max(count, FEWEST_VIEWS))])
            narrow_from(network, source, model.normalise(images))
            logger.info("The pretrained weights were narrowed to this network.")
        elif loaded := load_pretrained(network, source):
            logger.info("%d layers start from the pretrained weights.", loaded)
        else:
            raise TfdefectError(f"No layer of this {recipe.model} has the shape of one in {recipe.pretrained}.")
