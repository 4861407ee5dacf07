"""Every export is drafted, loaded as a user would load it, and held to its run before it is written."""

import dataclasses
import logging
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from tfdefect.artifacts import model_files
from tfdefect.artifacts.description import Spec
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import atomic
from tfdefect.datasets.sources import Data
from tfdefect.evaluation import quality
from tfdefect.evaluation.calibration.job import UNDER_RULES
from tfdefect.export.comparison import Trial, shortfall
from tfdefect.export.lineage import calibration_to_keep, stamped
from tfdefect.export.source import Source, open_source
from tfdefect.export.summary import Exported, threshold_pairs
from tfdefect.inspection import Inspector, Rules, load
from tfdefect.models.backend import KerasBackend

logger = logging.getLogger(__name__)
SEARCH_SECONDS = 120


@dataclasses.dataclass(frozen=True)
class Format:
    precisions: tuple[str, ...]
    """The default first."""
    target: Callable[[Path | None, str, str], tuple[Path, Path]]
    """From `out`, the run's name and the precision: where to write, and the export that this would supersede."""
    drafts: Callable[[Source, str, float, Path], Iterator[list[str]]]
    """Writes one candidate after another to the path, the fastest first, and yields the details of each."""
    details: Callable[[Path], list[str]] = lambda _: []
    """Of the finished export, for those who ask."""
    usage: Callable[[Path], list[str]] = lambda _: []

    def export(
        self,
        run: Path | str,
        out: Path | str | None = None,
        precision: str | None = None,
        *,
        data: Data | None = None,
        rules: Rules | Path | str | None = None,
        max_loss: float = 1.0,
        force: bool = False,
        drop_calibration: bool = False,
        verbose: bool = False,
    ) -> Exported:
        """Convert a run, and write it only if it loses at most `max_loss` points on the validation images."""
        if (precision := precision or self.precisions[0]) not in self.precisions:
            raise TfdefectError(f"The precision is one of {', '.join(self.precisions)}, not {precision!r}.")
        path, earlier = self.target(Path(out) if out else None, Path(run).resolve().name, precision)
        if path.exists() and not force:
            raise TfdefectError(f"{path} already exists. Choose another path with --out, or replace it with --force.")
        source, notes = open_source(run, data, rules, needs_images=precision == "int8"), []
        spec = source.spec
        if kept := None if drop_calibration else calibration_to_keep(earlier, spec):
            spec = replace(spec, seen=kept.seen, guard=kept.guard, rules=kept.rules if rules is None else spec.rules)
            spec = spec.with_thresholds(kept.thresholds)
            notes.append(f"Kept what {earlier} was calibrated to{', and its rules' * bool(not rules and kept.rules)}.")
        if spec.rules == spec.thresholds.rules:
            left = [note for note in spec.thresholds.notes if note != UNDER_RULES]
            spec = replace(spec, thresholds=replace(spec.thresholds, notes=left))
        backend = KerasBackend(source.model)
        if source.validation:
            backend.warm_up()  # or tracing would count as the time of the first image
        reference = original = Trial.of(Inspector(spec, backend), source.validation)
        if kept:
            reference = Trial.of(load(earlier).with_spec(spec), source.validation)
            original = original.carrying(reference)
        with atomic(path) as draft:
            export, details = self._prove(source, precision, max_loss, draft, reference, original)
            final = stamped(export.inspector.spec, source.spec, calibrated=bool(kept))
            model_files.write_spec(draft, final)
        notes += _rule_notes(final) + (details + self.details(path) if verbose else []) + self.usage(path)
        if not source.validation:
            return Exported(path, threshold_pairs(spec, final), notes)
        figures = {"original": original.figures(source.folder.weights_file), "export": export.figures(path)}
        if spec.max_ms and (taken := figures["export"].median_ms) > spec.max_ms:
            logger.warning("The export takes %.0f ms an image here, and the line allows %g ms.", taken, spec.max_ms)
        metric, conclusion = quality(export.observations, spec)[0], export.evaluation.conclusion
        if 100 * (figures["original"].score - figures["export"].score) > max_loss:
            notes.append(f"The loss of {metric} is over --max-loss, but one or two images cause that, as chance can.")
        return Exported(path, threshold_pairs(spec, final), notes, metric, len(source.validation), figures, conclusion)

    def _prove(
        self, source: Source, precision: str, max_loss: float, draft: Path, reference: Trial, original: Trial
    ) -> tuple[Trial, list[str]]:
        """The first draft that is as good as `original`, with the thresholds of `reference` carried to its scores."""
        logger.info("Converting to %s.", precision)
        deadline = None
        for details in self.drafts(source, precision, max_loss, draft):
            export = Trial.of(load(draft).with_spec(reference.inspector.spec), source.validation).carrying(reference)
            if not (fault := source.validation and shortfall(original, export, max_loss)):
                return export, details
            logger.info("In %s the network %s%s.", precision, fault, " even so" if deadline else "")
            if time.monotonic() > (deadline := deadline or time.monotonic() + SEARCH_SECONDS):
                break
        higher = "Export at a higher --precision" if precision != self.precisions[-1] else "Try another --format"
        raise TfdefectError(
            f"In {precision} the network {fault} on the validation images, so nothing was written. "
            f"{higher}, or allow more with --max-loss."
        )


def _rule_notes(spec: Spec) -> list[str]:
    if spec.thresholds.rules in (None, spec.rules or {}):
        return []
    return [
        "The thresholds were calibrated under other rules than this export holds. "
        "Give those with --rules, to `export` or to `predict`, or calibrate again."
    ]
