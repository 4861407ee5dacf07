"""The part of `train` that needs TensorFlow: fit the screen, train the paper's network, then calibrate and report."""

import logging
import math
import time
from collections.abc import Sequence

import tensorflow as tf

from tfdefect.artifacts.run_folder import Origin, RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.sample import Dataset, Sample
from tfdefect.evaluation import observe
from tfdefect.evaluation.selection import spread
from tfdefect.models.settings import Recipe
from tfdefect.tasks import TASKS
from tfdefect.training import hardware
from tfdefect.training.data.sampling import Sampler
from tfdefect.training.descent.initial_weights import start_weights
from tfdefect.training.descent.learner import Learner
from tfdefect.training.descent.loop import Loop
from tfdefect.training.descent.schedule import ClockSchedule, StepSchedule
from tfdefect.training.finishing import Finisher
from tfdefect.training.screen.fitting import FittedScreen, fit_screen
from tfdefect.training.trained import Trained

logger = logging.getLogger(__name__)
MOST_VALIDATION_IMAGES = 400
FEWEST_IMAGES, FEWEST_STEPS = 24, 50
CHOOSING_SHARE, CLOSING_SHARE = 0.04, 0.12
"""Of a time budget: the most for one validation, and for each of fitting the thresholds and the report."""
FIXED_SECONDS = 15
"""What tracing and closing take, however short the budget is."""
ASSEMBLING_SECONDS = 0.8
"""What tracing the screen and the network as one takes, beyond tracing the network."""


def fit_run(
    folder: RunFolder, recipe: Recipe, origin: Origin, dataset: Dataset, started: float, writes: bool
) -> Trained:
    budget = math.inf if recipe.epochs else 60 * recipe.minutes
    finisher = Finisher(folder, recipe, origin, dataset)
    try:
        if TASKS[origin.spec.task].names_classes:
            return _fit_network(finisher, started, budget, writes)
        if not (screen := _screen(finisher, budget) if writes else None):
            return Trained(folder.path)
        return finisher.of_screen(screen, _affordable(finisher.tests, CLOSING_SHARE * budget, screen.seconds_per_image))
    except (OSError, tf.errors.OpError) as error:
        raise TfdefectError(_explain(error, folder)) from error
    except ValueError as error:  # how Keras and TensorFlow report shapes that do not fit
        cause = " ".join(str(error).split())[:400]
        raise TfdefectError(f"{recipe.model} cannot run with this recipe's sizes: {cause}") from error


def _screen(run: Finisher, budget: float) -> FittedScreen | None:
    if run.recipe.screen.encoder == "off":
        return None
    keep = RunFolder(run.origin.parent) if run.origin.keeps_memory else None
    return fit_screen(run.recipe, run.origin.spec, run.dataset, budget, keep)


def _fit_network(run: Finisher, started: float, budget: float, writes: bool) -> Trained:
    """The screen comes first, since the loop can fit its schedule into whatever time is left."""
    recipe, spec, validation = run.recipe, run.origin.spec, run.dataset.split("val")
    learner, views = Learner(recipe, spec), Sampler(run.dataset.split("train"), recipe, spec)
    if not run.folder.checkpoint_file.exists():
        start_weights(learner.model, views, run.origin.parent if run.origin.keeps_network else "")
    loop = Loop(learner, views, run.folder, writes)
    left = max(budget - (time.monotonic() - started) - FIXED_SECONDS, 1)
    screen = _screen(run, left) if writes else None
    schedule: StepSchedule | ClockSchedule
    if recipe.epochs:
        choosing, reported = spread(validation, MOST_VALIDATION_IMAGES), run.tests
        schedule = StepSchedule(loop.steps_per_epoch, recipe.epochs)
    else:
        done, (tracing, pace) = loop.position.progress, _pace(loop, validation)
        whole_pace = pace + (screen.seconds_per_image if screen else 0)
        choosing = spread(_affordable(validation, CHOOSING_SHARE * budget, pace), MOST_VALIDATION_IMAGES)
        validation = _affordable(validation, CLOSING_SHARE * budget, pace)
        reported = _affordable(run.tests, CLOSING_SHARE * budget, whole_pace)
        closing = len(choosing) + len(validation) * (validation != choosing)
        reporting = len(reported) * whole_pace * (2 if run.origin.parent else 1)
        reporting += (tracing + ASSEMBLING_SECONDS) * bool(screen)
        deadline = (time.monotonic() if done else started) + budget * (1 - done) - reporting
        schedule = ClockSchedule(deadline, closing / len(choosing), pace * len(choosing))
    loop.run(schedule, choosing)
    if not recipe.epochs and loop.position.step < FEWEST_STEPS:
        logger.warning("The time allowed only %d steps, too few to learn from. Raise --minutes.", loop.position.step)
    trained = Trained(run.folder.path)
    if writes:
        observations = loop.best_observations if validation == choosing else []
        trained = run.of_network(loop.backend, screen, validation, observations, reported)
    learner.wait_for_all()
    return trained


def _affordable(samples: Sequence[Sample], seconds: float, pace: float) -> list[Sample]:
    return spread(samples, max(int(min(seconds / pace, len(samples))), FEWEST_IMAGES))


def _pace(loop: Loop, samples: Sequence[Sample]) -> tuple[float, float]:
    """The seconds for tracing the network, and for inspecting an image, from a trial on a few."""
    pixels = [sample.height * sample.width for sample in samples]
    trial = spread(samples, min(max(4_000_000 * len(pixels) // sum(pixels), 1), 16))
    start = time.monotonic()
    loop.backend.warm_up()
    traced = time.monotonic()
    observe(loop.inspector, trial)
    return traced - start, (time.monotonic() - traced) / len(trial)


def _explain(error: Exception, folder: RunFolder) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    cause = next((line for line in lines if "TfdefectError" in line), lines[-1] if lines else repr(error))[:400]
    if isinstance(error, tf.errors.OpError) and hardware.cluster()[0] > 1:
        cause = f"contact with another machine may be lost ({cause})"
    kept = (
        " The last good checkpoint is kept: mend the cause, and add --resume."
        if folder.checkpoint_file.exists()
        else ""
    )
    return f"Training in {folder.path} stopped: {cause}.{kept}"
