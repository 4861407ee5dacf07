"""From fitted parts to a finished run: which of them gives the verdict, its thresholds, and the report."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from tfdefect.artifacts.description import Spec
from tfdefect.artifacts.run_folder import Origin, RunFolder
from tfdefect.datasets.sample import Dataset, Sample
from tfdefect.evaluation import Observation, compare_on, observe, summarise, write_report
from tfdefect.evaluation.calibration.refitting import refit
from tfdefect.evaluation.metrics.scores import auroc, image_auroc
from tfdefect.inspection import Inspector, load
from tfdefect.models.backend import KerasBackend
from tfdefect.models.screen.model import Screen, Screened
from tfdefect.models.settings import Recipe
from tfdefect.models.weights import get_weights, set_weights
from tfdefect.tasks import TASKS
from tfdefect.training.screen.fitting import FittedScreen
from tfdefect.training.screen.memory import Remembered
from tfdefect.training.screen.thresholds import ORDINARY, Scored, held_out_thresholds, sides
from tfdefect.training.trained import Trained

logger = logging.getLogger(__name__)
LISTED, FEWEST_TO_OVERRULE = 5, 5


@dataclass(frozen=True)
class Finisher:
    folder: RunFolder
    recipe: Recipe
    origin: Origin
    dataset: Dataset

    @property
    def tests(self) -> list[Sample]:
        """The test split, or with the validation images if it is too poor to show both escapes and overkill."""
        tests, validation = self.dataset.split("test"), self.dataset.split("val")
        lacking = all(each.defects for each in tests) and not all(each.defects for each in validation)
        return validation + tests if lacking or not tests else tests

    def of_screen(self, fitted: FittedScreen, reported: list[Sample]) -> Trained:
        spec, (scores, strays) = self.origin.spec, fitted.remembered
        usual = [(sample, score) for sample, score in scores if sample not in strays]
        if usual:
            spec = spec.with_thresholds(held_out_thresholds(usual, spec))
        listed = tuple((sample.path, score) for sample, score in scores[: max(LISTED, len(strays))])
        spec = _noting_strays(spec, fitted.remembered, len(listed))
        trained = self._store(KerasBackend(fitted.screen), spec, reported)
        return Trained(trained.run, trained.evaluation, trained.comparison, listed)

    def of_network(
        self,
        backend: KerasBackend,
        fitted: FittedScreen | None,
        validation: list[Sample],
        observations: Sequence[Observation],
        reported: list[Sample],
    ) -> Trained:
        """`observations` are the network's on the validation images, if it has made them."""
        spec, inspector = self.origin.spec, Inspector(self.origin.spec, backend)
        observations = observations or observe(inspector, validation)
        screen = fitted and fitted.screen
        if fitted and fitted.evidence and _heads_decide(fitted.evidence, observations):
            placing = bool(TASKS[spec.task].shapes)
            spec = replace(spec, evidence=placing, gate=0.0 if placing else None)
            spec = spec.with_thresholds(held_out_thresholds(fitted.evidence, spec))
        else:
            spec, screen = refit(inspector, validation, observations), screen and self._without_heads(screen)
        if fitted and screen:
            spec = _noting_strays(spec, fitted.remembered, 0)
            backend, spec = KerasBackend(Screened(backend.model, screen)), replace(spec, guard=ORDINARY)
        return self._store(backend, spec, reported)

    def _without_heads(self, screen: Screen) -> Screen:
        if not self.recipe.screen.heads:
            return screen
        self.recipe.screen.heads = 0
        self.folder.start(self.recipe, self.origin)
        plain = Screen(self.recipe, screen.spec)
        set_weights(plain.network, get_weights(screen.network))
        return plain

    def _store(self, backend: KerasBackend, spec: Spec, reported: list[Sample]) -> Trained:
        spec, notes, count = self.folder.save_weights(get_weights(backend.model.network), spec), [], len(self.tests)
        if len(reported) < count:
            notes.append(
                f"The time budget allowed {len(reported)} of {count} images here. `tfdefect evaluate` scores all."
            )
        inspector, trained_on = Inspector(spec, backend), self.dataset.split("train")
        observations = observe(inspector, reported)
        evaluation = summarise(observations, spec, split=reported[0].split, notes=notes, trained_on=trained_on)
        write_report(self.folder.report_file, evaluation)
        self.folder.finish(spec)
        if not (parent := self.origin.parent):
            return Trained(self.folder.path, evaluation)
        comparison = compare_on(load(parent), inspector, reported, names=(parent, str(self.folder.path)))
        return Trained(self.folder.path, evaluation, comparison)


def _noting_strays(spec: Spec, remembered: Remembered, listed: int) -> Spec:
    scores, strays = remembered
    if scores and (listed or strays):
        logger.info("The good parts least like the rest, with their scores (from %g a part is stopped):", ORDINARY)
    for number, (sample, score) in enumerate(scores):
        if (left_out := sample in strays) or number < listed:
            logger.info("  %.3f  %s%s", score, sample.path, "  (left out: check that it is good)" * left_out)
    return replace(spec, seen=replace(spec.seen, strays=sorted({*spec.seen.strays, *(each.digest for each in strays)})))


def _heads_decide(evidence: Scored, observations: Sequence[Observation]) -> bool:
    """Yes, unless the network matches them on validation, with under half the errors that they make on all images."""
    folded, own = (auroc(*sides(some)) for some in (evidence, [pair for pair in evidence if pair[0].split == "val"]))
    network = image_auroc(observations)
    if folded is None:
        return False
    enough = sum(each.defective for each in observations) >= FEWEST_TO_OVERRULE
    decide = not (enough and network and network >= (own or 0) and 2 * (1 - network) < 1 - folded)
    logger.info(
        "Image AUROC: the decision heads %.3f over %d held-out images%s. The %s the verdict.",
        folded,
        len(evidence),
        f"; on validation images {own:.3f}, and the network alone {network:.3f}" if own and network else "",
        "heads give" if decide else "network gives",
    )
    return decide
