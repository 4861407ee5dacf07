"""The one training loop."""

import logging
import math
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec
import numpy as np

from tfdefect.artifacts.run_folder import RunFolder, pack_arrays, read_arrays
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import write_bytes
from tfdefect.core.progress import progress_bar
from tfdefect.datasets.sample import Sample
from tfdefect.evaluation import Observation, observe, quality, selection_score
from tfdefect.inspection import Inspector
from tfdefect.models.backend import KerasBackend
from tfdefect.models.registry import build_model
from tfdefect.models.weights import get_weights, set_weights
from tfdefect.training.data.sampling import Sampler
from tfdefect.training.descent.history import TIE, History, Row
from tfdefect.training.descent.learner import Learner
from tfdefect.training.descent.schedule import Schedule

logger = logging.getLogger(__name__)


class Position(msgspec.Struct):
    step: int = 0
    progress: float = 0.0
    seconds: float = 0.0
    step_seconds: float = 0.0
    wait_seconds: float = 0.0
    best_score: float = -1.0
    rows: list[Row] = []


class Loop:
    """Trains, validates and checkpoints. Without `writes`, as on all machines but the first, it only trains."""

    def __init__(self, learner: Learner, views: Sampler, folder: RunFolder, writes: bool) -> None:
        self.learner, self.views, self.folder, self.writes = learner, views, folder, writes
        self.recipe, self.position = views.recipe, Position()
        self.best: dict[str, np.ndarray] = {}
        self.best_observations: list[Observation] = []
        # Validation runs a plain float32 copy, just as a reloaded run or an export will.
        self.backend = KerasBackend(build_model(self.recipe, views.spec))
        self.inspector = Inspector(views.spec, self.backend)
        self.steps_per_epoch = -(-views.per_epoch // (self.recipe.train.batch * learner.strategy.num_replicas_in_sync))
        if folder.checkpoint_file.exists():
            state = read_arrays(folder.checkpoint_file)
            learner.restore(state)
            self.position = msgspec.json.decode(state["position"].tobytes(), type=Position)
            self.best = {name.removeprefix("best/"): value for name, value in state.items() if name.startswith("best/")}
            logger.info("Resuming at step %d, %.0f%% done.", self.position.step, 100 * self.position.progress)

    def run(self, schedule: Schedule, validation: Sequence[Sample]) -> None:
        """Train to the end, and leave the best weights in `self.backend`."""
        at, sums, count, note = self.position, Counter[str](), 0, ""
        first = at.step
        history = History(self.folder.path, at.rows) if self.writes else None
        batches, saved = self.learner.batches(self.views, at.step), time.monotonic()
        origin = saved - at.seconds
        with progress_bar("Training", 1.0) as show, _deferred_interrupt() as interrupted:
            while at.progress < 1:
                # Rounding to float32 must not end the run a step early on one machine.
                upcoming = float(np.float32(schedule.advance(at.step + 1, at.progress)))
                begun = time.monotonic()
                losses, at.progress = self.learner.step(batches, at.step, upcoming)
                if at.step > first:  # the first is mostly tracing
                    at.step_seconds += time.monotonic() - begun
                    at.wait_seconds += self.learner.waited
                if not math.isfinite(sum(losses.values())):
                    raise self._diverged()
                at.step, at.seconds, count = at.step + 1, time.monotonic() - origin, count + 1
                sums.update(losses)
                show(at.progress, f"loss {sum(sums.values()) / count:.3f}{note}")
                if history and (at.progress >= 1 or schedule.validation_due(at.step, at.progress)):
                    means = {name: total / count for name, total in sums.items()}
                    note = self._validate(validation, schedule, history, means)
                    sums, count = Counter(), 0
                overdue = time.monotonic() - saved >= self.recipe.train.checkpoint_seconds
                if self.writes and (overdue or interrupted.is_set() or at.progress >= 1):
                    self._checkpoint()
                    saved = time.monotonic()
                if interrupted.is_set():
                    logger.info("Stopped at step %d. Add --resume to the same command to go on.", at.step)
                    raise KeyboardInterrupt
        if history:
            history.plot()
            set_weights(self.backend.model.network, self.best)

    def _validate(self, samples: Sequence[Sample], schedule: Schedule, history: History, losses: Row) -> str:
        at, spec, weights = self.position, self.views.spec, get_weights(self.learner.model.network)
        set_weights(self.backend.model.network, weights)
        self.backend.warm_up()
        start = time.monotonic()
        observations = observe(self.inspector, samples)
        score, (name, value) = selection_score(observations, spec), quality(observations, spec)
        schedule.validated(at.progress, time.monotonic() - start)
        if score >= at.best_score - TIE or not self.best:
            at.best_score, self.best, self.best_observations = max(score, at.best_score), weights, observations
        epoch, loss = at.step / self.steps_per_epoch, sum(losses.values())
        row = {"step": at.step, "epoch": epoch, "seconds": at.seconds, "score": score, name: value, "loss": loss}
        row |= {f"loss_{part}": amount for part, amount in losses.items()}
        history.add(row | {"step_seconds": at.step_seconds, "wait_seconds": at.wait_seconds})
        logger.info("%3.0f%%  epoch %.1f  loss %.3f  validation %s %.3f", 100 * at.progress, epoch, loss, name, value)
        return f", {name} {value:.3f}"

    def _checkpoint(self) -> None:
        state = self.learner.state()
        if not all(np.isfinite(value).all() for value in state.values()):
            raise self._diverged()
        state |= {f"best/{name}": value for name, value in self.best.items()}
        state["position"] = np.frombuffer(msgspec.json.encode(self.position), np.uint8)
        write_bytes(self.folder.checkpoint_file, pack_arrays(state))

    def _diverged(self) -> TfdefectError:
        kept = (
            f" The last good checkpoint is kept in {self.folder.path}." if self.folder.checkpoint_file.exists() else ""
        )
        return TfdefectError(
            f"The loss stopped being finite at step {self.position.step}.{kept} Train again with a lower rate, such as "
            f"--set train.learning_rate={self.recipe.train.learning_rate / 4:g}."
        )


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Let the first Ctrl-C wait for the step to end, so that a checkpoint can be written; a second acts at once."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def note(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
