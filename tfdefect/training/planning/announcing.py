"""Telling the user what was chosen, and what else is worth trying."""

import logging
import math
from collections.abc import Iterator

from tfdefect.artifacts.run_folder import Origin
from tfdefect.datasets.sample import Dataset
from tfdefect.evaluation.metrics.rates import counted
from tfdefect.models.screen.settings import ENCODERS
from tfdefect.models.settings import Recipe
from tfdefect.tasks import TASKS
from tfdefect.training.planning.choices import FEWEST_GOOD

logger = logging.getLogger(__name__)
FEW_DEFECTS = 10
VISIBLE_CELLS = 0.75
"""The side, in the screen's cells, from which a mark of plain contrast was found on made-up surfaces."""


def announce(recipe: Recipe, origin: Origin, dataset: Dataset) -> None:
    size, screen = origin.spec.input, recipe.screen
    counts = [len(dataset.split(name)) for name in ("train", "val", "test")]
    logger.info("Data: %s labels; %d training, %d validation and %d test images.", dataset.format, *counts)
    frame = "native-resolution tiles" if size.tiled else "whole images at a size"
    frame += f" of {size.width}×{size.height}, {size.bits}-bit {'grey' if size.channels == 1 else 'colour'}"
    if TASKS[origin.spec.task].names_classes:
        start = origin.parent * origin.keeps_network or (recipe.pretrained if recipe.is_pretrained else "scratch")
        budget = counted(recipe.epochs, "epoch") if recipe.epochs else f"{recipe.minutes:g} minutes"
        logger.info("Classes: %s.", ", ".join(origin.spec.classes))
        logger.info("Model: %s (%s), from %s, on %s, for %s.", recipe.model, recipe.size, start, frame, budget)
    else:
        logger.info("Model: %s, from the good parts alone, on %s.", recipe.model, frame)
    if screen.encoder in ENCODERS:
        kind, (height, width) = ENCODERS[screen.encoder], (size.height, size.width) if size.tiled else size.largest
        visible = math.ceil(VISIBLE_CELLS * kind.cell * max(height / screen.height, width / screen.width))
        logger.info(
            "Screen: %s at %d×%d%s. An unknown defect under about %d pixels across may not be seen.",
            *(kind.title, screen.width, screen.height, ", with decision heads" * bool(screen.heads), visible),
        )
    for line in *recipe.network.choices(), *_alternatives(recipe, origin, dataset):
        logger.info(line)
    for note in origin.notes:
        logger.warning(note)


def _alternatives(recipe: Recipe, origin: Origin, dataset: Dataset) -> Iterator[str]:
    task, screen = TASKS[origin.spec.task], recipe.screen
    if screen.encoder == "mobilenet-v2" and not screen.max_ms and (screen.heads or not task.names_classes):
        yield "Worth trying: --max-ms, the time allowed for a part. From about 200 it buys a stronger encoder."
    if dataset.kind == "instances" and "mask" in task.shapes and not task.ranked and task.names_classes:
        yield "Worth trying: --model mask-rcnn, if defects that touch must be counted apart."
    defective = sum(bool(sample.defects) for sample in dataset.split("train"))
    if (
        task.names_classes
        and not origin.parent
        and defective < FEW_DEFECTS
        and len(dataset.split("train")) - defective >= FEWEST_GOOD
    ):
        yield "Worth trying with so few defects: --model anomaly, which learns from the good parts alone."
