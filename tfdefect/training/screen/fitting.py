"""From a planned screen to its weights and its held-out scores."""

import logging
from dataclasses import dataclass

import keras
import numpy as np
from safetensors.numpy import load_file

from tfdefect.artifacts.description import Spec
from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.sample import Dataset, Sample
from tfdefect.evaluation.calibration.search import sigmoid
from tfdefect.models.screen.model import Screen
from tfdefect.models.screen.network import HEAD, MEMORY, load_encoder
from tfdefect.models.screen.settings import ENCODERS
from tfdefect.models.settings import Recipe
from tfdefect.tasks import TASKS
from tfdefect.training.planning.pace import FEATURE_SHARE, HEAD_SHARE
from tfdefect.training.planning.pretrained import find_weights
from tfdefect.training.screen.features import extract
from tfdefect.training.screen.heads import fit_heads
from tfdefect.training.screen.likeness import deal_folds, group_images
from tfdefect.training.screen.memory import Remembered, fit_memory

logger = logging.getLogger(__name__)
GUARD_OVERKILL = 0.01
"""Half of what the guard may cost, since a threshold from few images is only an estimate."""
MOST_FRAMES, MOST_COARSE_FRAMES = 1500, 200
"""For the memory alone: from clean images, and from defective ones where there are no others."""


@dataclass(frozen=True)
class FittedScreen:
    screen: Screen
    remembered: Remembered
    evidence: list[tuple[Sample, float]]
    """Each image's score from heads that did not learn from it. Empty without heads."""
    seconds_per_image: float


def fit_screen(recipe: Recipe, spec: Spec, dataset: Dataset, seconds: float, keep: RunFolder | None) -> FittedScreen:
    """`seconds` are left for it and the network, and may be infinite. A run to `keep` gives the memory."""
    keras.utils.set_random_seed(recipe.seed)
    screen, settings, task = Screen(recipe, spec), recipe.screen, TASKS[spec.task]
    if ENCODERS[settings.encoder].weights:
        try:
            load_encoder(screen.network, settings, load_file(find_weights(settings.pretrained)))
        except (KeyError, ValueError) as error:
            raise TfdefectError(f"{settings.pretrained} is not a {ENCODERS[settings.encoder].title}.") from error
    samples = [each for each in dataset.samples if each.split != "test"]
    has_clean = any(each.split == "train" and not each.defects for each in samples)
    # A classifier cannot say where its defect lies, so none of the novelty could be put down to it.
    with_defects = task.names_classes and not (has_clean and task.shapes)
    if not (settings.heads or with_defects):
        samples = [each for each in samples if not each.defects]
    most = np.inf if settings.heads else MOST_FRAMES if has_clean else MOST_COARSE_FRAMES
    features = extract(screen, samples, most, FEATURE_SHARE * seconds)
    groups, memory = group_images(features), screen.network.get_layer(MEMORY)
    if keep:
        stored, remembered = keep.weights(), Remembered([], [])
        memory.set_weights([stored[f"{MEMORY}/{weight.name}"] for weight in memory.weights])
    else:
        share = GUARD_OVERKILL if task.names_classes else spec.thresholds.max_overkill or GUARD_OVERKILL
        remembered = fit_memory(memory, features, groups, with_defects, share, recipe.seed)
    logits = {}
    if heads := [screen.network.get_layer(HEAD.format(number)) for number in range(settings.heads)]:
        folds = deal_folds(features, groups, len(heads))
        logits = fit_heads(heads, features, folds, settings, HEAD_SHARE * seconds, recipe.seed)
    evidence = [(each, float(sigmoid(np.array(logits[each.digest])))) for each in features.whole if logits]
    return FittedScreen(screen, remembered, evidence, features.seconds_per_image)
