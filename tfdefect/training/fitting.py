"""The part of `train` that needs TensorFlow: start the weights, run the loop, then calibrate and report."""

import logging
import time
from collections.abc import Sequence

import tensorflow as tf

from tfdefect.artifacts.run_folder import Origin, RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.sample import Dataset, Sample
from tfdefect.evaluation import Evaluation, observe, summarise, write_report
from tfdefect.evaluation.calibration.refitting import refit
from tfdefect.evaluation.selection import spread
from tfdefect.models.settings import Recipe
from tfdefect.training import hardware
from tfdefect.training.data.sampling import Sampler
from tfdefect.training.descent.initial_weights import start_weights
from tfdefect.training.descent.learner import Learner
from tfdefect.training.descent.loop import Loop
from tfdefect.training.descent.schedule import ClockSchedule, StepSchedule

logger = logging.getLogger(__name__)
MOST_VALIDATION_IMAGES = 400
FEWEST_IMAGES, FEWEST_STEPS = 24, 50
CHOOSING_SHARE, CLOSING_SHARE = 0.04, 0.12
"""Of a time budget: the most for one validation, and for each of fitting the thresholds and the report."""


def fit_run(
    folder: RunFolder, recipe: Recipe, origin: Origin, dataset: Dataset, started: float, writes: bool
) -> Evaluation | None:
    try:
        learner, views = Learner(recipe, origin.spec), Sampler(dataset.split("train"), recipe, origin.spec)
        if not folder.checkpoint_file.exists():
            start_weights(learner.model, views, origin.parent)
        loop = Loop(learner, views, folder, writes)
        validation, tests = dataset.split("val"), dataset.split("test") or dataset.split("val")
        schedule: StepSchedule | ClockSchedule
        if recipe.epochs:
            choosing, reported = spread(validation, MOST_VALIDATION_IMAGES), tests
            schedule = StepSchedule(-(-loop.views.per_epoch // loop.views_per_step), recipe.epochs)
        else:
            done, budget = loop.position.progress, 60 * recipe.minutes
            deadline = (time.monotonic() if done else started) + budget * (1 - done)
            pace = _seconds_per_image(loop, validation)
            choosing = spread(validation, min(_affordable(CHOOSING_SHARE * budget, pace), MOST_VALIDATION_IMAGES))
            validation, reported = (
                spread(part, _affordable(CLOSING_SHARE * budget, pace)) for part in (validation, tests)
            )
            closing = len(choosing) + len(reported) + len(validation) * (validation != choosing)
            schedule = ClockSchedule(deadline, closing / len(choosing), pace * len(choosing))
        loop.run(schedule, choosing)
        if not recipe.epochs and loop.position.step < FEWEST_STEPS:
            logger.warning(
                "The time allowed only %d steps, too few to learn from. Raise --minutes.", loop.position.step
            )
        evaluation = _finish(loop, validation, validation == choosing, reported, len(tests)) if writes else None
        learner.wait_for_all()
        return evaluation
    except (OSError, tf.errors.OpError) as error:
        raise TfdefectError(_explain(error, folder)) from error
    except ValueError as error:  # how Keras and TensorFlow report shapes that do not fit
        cause = " ".join(str(error).split())[:400]
        raise TfdefectError(f"{recipe.model} cannot run with this recipe's sizes: {cause}") from error


def _affordable(seconds: float, pace: float) -> int:
    return max(int(seconds / pace), FEWEST_IMAGES)


def _seconds_per_image(loop: Loop, samples: Sequence[Sample]) -> float:
    """How long inspecting takes, from a trial on a few images."""
    pixels = [sample.height * sample.width for sample in samples]
    trial = spread(samples, min(max(4_000_000 * len(pixels) // sum(pixels), 1), 16))
    loop.backend.warm_up()
    start = time.monotonic()
    observe(loop.inspector, trial)
    return (time.monotonic() - start) / len(trial)


def _finish(loop: Loop, validation: list[Sample], inspected: bool, reported: list[Sample], tests: int) -> Evaluation:
    spec = refit(loop.inspector, validation, loop.best_observations if inspected else ())
    spec, notes = loop.folder.save_weights(loop.best, spec), list(spec.thresholds.notes)
    if len(reported) < tests:
        notes.append(f"The time budget allowed {len(reported)} of {tests} images here. `tfdefect evaluate` scores all.")
    observations = observe(loop.inspector.with_spec(spec), reported)
    evaluation = summarise(observations, spec, split=reported[0].split, notes=notes)
    write_report(loop.folder.report_file, evaluation)
    loop.folder.finish(spec)
    return evaluation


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
