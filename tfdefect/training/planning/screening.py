"""Choosing the screen: its encoder, how many pixels that reads, and whether it has decision heads."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple

from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.sample import Sample
from tfdefect.models.screen.settings import ENCODERS
from tfdefect.models.settings import Recipe
from tfdefect.tasks import Task
from tfdefect.training.planning.frame import choose_frame
from tfdefect.training.planning.pace import FEATURE_SHARE, frames_per_part, inspecting_ms, learning_ms
from tfdefect.training.planning.pretrained import find_weights

FEWEST_DEFECTIVE, FEWEST_CLEAN = 3, 6
"""Training images, for heads."""
MOST_ENLARGEMENT = 2
COARSE_SIDE, COARSE_PATCHES = 96, 256
"""Without clean images there are no fine limits to learn, and the guard only looks for what is plainly foreign."""
TOKEN_SIDE = 48
"""A classifier that knows no clean image passes nothing in any case."""


class Choice(NamedTuple):
    encoder: str
    side: int


LADDER = (
    *(Choice("dinov2", side) for side in (448, 384, 320)),
    *(Choice("mobilenet-v2", side) for side in (448, 384, 320, 256, 192, 128, 96)),
)
"""From the strongest to the fastest. Cut to 9 blocks, DINOv2 did worse in validation than MobileNetV2."""
GUARD_SIDE, HEADS_SIDE = 256, 320


def choose_screen(recipe: Recipe, samples: Sequence[Sample], task: Task, downloads: bool) -> list[str]:
    """Fill in the recipe's `screen` and its input size. Returns notes for the run."""
    settings, notes = recipe.screen, list[str]()
    clean = sum(not sample.defects for sample in samples)
    if clean < FEWEST_CLEAN or len(samples) - clean < FEWEST_DEFECTIVE or recipe.size == "paper":
        settings.heads = 0
    if settings.encoder == "off":
        if not task.names_classes:
            raise TfdefectError(f"{recipe.model} is nothing but its screen, so screen.encoder cannot be off.")
        settings.heads = 0
        choose_frame(recipe.input, samples, task)
        return []
    if not clean and not settings.height:
        settings.patches = min(settings.patches, COARSE_PATCHES)
    for choice in _choices(recipe, samples, task, downloads, notes):
        try:
            source = settings.pretrained or ENCODERS[choice.encoder].weights
            if ENCODERS[choice.encoder].weights:
                find_weights(source)
        except TfdefectError as error:
            if settings.encoder != "auto" or settings.pretrained:
                raise
            notes.append(str(error))
            continue
        if choice.encoder == "filters" and settings.encoder == "auto":
            settings.heads = 0
            notes.append("Without downloaded weights, unknown defects are found by texture filters, which miss more.")
        settings.pretrained = source
        _apply(recipe, choice, samples, task)
        break
    return notes


def _choices(
    recipe: Recipe, samples: Sequence[Sample], task: Task, downloads: bool, notes: list[str]
) -> Iterator[Choice]:
    """The best, and then what is left to fall back on if its weights cannot be had."""
    settings, coarse = recipe.screen, all(sample.defects for sample in samples)
    side = (COARSE_SIDE if task.shapes else TOKEN_SIDE) if coarse else HEADS_SIDE if settings.heads else GUARD_SIDE
    encoders = [settings.encoder] if settings.encoder != "auto" else ["dinov2", "mobilenet-v2"] * downloads
    for encoder in encoders:
        ladder = [each for each in LADDER if each.encoder == encoder]
        if not settings.max_ms or settings.height or coarse or not ladder:
            if len(encoders) == 1 or encoder != "dinov2":
                yield Choice(encoder, side)
        elif best := next((each for each in ladder if _fits(recipe, each, samples, task)), None):
            yield best
        elif encoder == encoders[-1]:
            notes.append(f"No model is expected to inspect a part in {settings.max_ms:g} ms here. This is the fastest.")
            yield ladder[-1]
    yield Choice("filters", min(side, GUARD_SIDE))


def _fits(recipe: Recipe, choice: Choice, samples: Sequence[Sample], task: Task) -> bool:
    """Whether a part is inspected in time, and the training images are read within their share of the budget."""
    _apply(trial := deepcopy(recipe), choice, samples, task)
    frames = frames_per_part(trial, samples)
    needed = min(len(samples), 1000 if trial.screen.heads else 200) * frames * learning_ms(trial) / 1000
    in_budget = recipe.epochs or choice.encoder != "dinov2" or needed <= 0.8 * FEATURE_SHARE * 60 * recipe.minutes
    return bool(in_budget) and frames * inspecting_ms(trial, task) <= recipe.screen.max_ms


def _apply(recipe: Recipe, choice: Choice, samples: Sequence[Sample], task: Task) -> None:
    settings, size = recipe.screen, recipe.input
    settings.encoder = choice.encoder  # type: ignore[assignment]
    # Where the screen gives the verdict, the frame must hold its pixels. A guard makes do with the network's frame.
    deciding = settings.heads or not task.names_classes
    enough = choose_frame(size, samples, task, choice.side if deciding else 0)
    side, multiple = math.sqrt(size.height * size.width), ENCODERS[choice.encoder].multiple
    scale = min(choice.side / side, MOST_ENLARGEMENT if deciding else 1)
    scale = 1 if 1 < scale < 1.15 else scale  # too few pixels more to pay for resampling
    if choice.side >= GUARD_SIDE:  # the frame was chosen to keep the defects visible
        one_tile = all(each.height <= size.height and each.width <= size.width for each in samples)
        scale = max(scale, enough) if size.mode == "whole" or one_tile else 1
    sides = (max(round(length * scale / multiple), 2) * multiple for length in (size.height, size.width))
    settings.height, settings.width = (
        given or own for given, own in zip((settings.height, settings.width), sides, strict=True)
    )
    if settings.depth == "auto":
        scanning = not settings.max_ms and frames_per_part(recipe, samples) > 1
        hurried = task.names_classes and (scanning or all(each.defects for each in samples))
        settings.depth = "shallow" if hurried and choice.encoder == "mobilenet-v2" else "full"
    if settings.height % multiple or settings.width % multiple:
        raise TfdefectError(f"screen.height and screen.width must be multiples of {multiple} for {choice.encoder}.")
