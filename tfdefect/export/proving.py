"""Every export is drafted, loaded as a user would load it, and held to its run before it is written."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tfdefect.artifacts import model_files
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import atomic
from tfdefect.evaluation import quality
from tfdefect.evaluation.calibration.refitting import refit
from tfdefect.export.comparison import Exported, Trial, shortfall
from tfdefect.export.source import Source, open_source
from tfdefect.inspection import Inspector, Rules, load
from tfdefect.models.backend import KerasBackend

logger = logging.getLogger(__name__)
SEARCH_SECONDS = 120


@dataclass(frozen=True)
class Format:
    precisions: tuple[str, ...]
    """The default first."""
    target: Callable[[Path | None, str, str], Path]
    """Where to write, from `out`, the run's name and the precision."""
    drafts: Callable[[Source, str, float, Path], Iterator[list[str]]]
    """Writes one candidate after another to the path, the fastest first, and yields what there is to say of each."""
    closing: Callable[[Path], list[str]]
    """What to say of the finished export."""

    def export(
        self,
        run: Path | str,
        out: Path | str | None = None,
        precision: str | None = None,
        *,
        data: Path | str | None = None,
        rules: Rules | Path | str | None = None,
        max_loss: float = 1.0,
        force: bool = False,
    ) -> Exported:
        """Convert a run, and write it only if it loses at most `max_loss` points on the validation images."""
        if (precision := precision or self.precisions[0]) not in self.precisions:
            raise TfdefectError(f"The precision is one of {', '.join(self.precisions)}, not {precision!r}.")
        path = self.target(Path(out) if out else None, Path(run).resolve().name, precision)
        if path.exists() and not force:
            raise TfdefectError(f"{path} already exists. Choose another path with --out, or replace it with --force.")
        source, deadline = open_source(run, data, rules, needs_images=precision == "int8"), None
        original = Trial.of(Inspector(source.spec, KerasBackend(source.model)), source.validation)
        fitted_on = source.among(source.spec.thresholds.fitted_on)
        logger.info("Converting to %s.", precision)
        with atomic(path) as draft:
            for notes in self.drafts(source, precision, max_loss, draft):
                inspector = load(draft)
                if precision == "int8" and len(fitted_on) >= len(source.spec.thresholds.fitted_on):
                    inspector = inspector.with_spec(refit(inspector, fitted_on))
                export = Trial.of(inspector, source.validation)
                if not (fault := source.validation and shortfall(original, export, max_loss)):
                    break
                logger.info("In %s the network %s%s.", precision, fault, " even so" if notes else "")
                if time.monotonic() > (deadline := deadline or time.monotonic() + SEARCH_SECONDS):
                    break
            if fault:
                raise TfdefectError(
                    f"In {precision} the network {fault} on the validation images, so nothing was written. "
                    "Export at a higher --precision, or allow more with --max-loss."
                )
            model_files.write_spec(draft, inspector.spec)
        if not source.validation:
            return Exported(path, notes=notes + self.closing(path))
        figures = {"original": original.figures(source.folder.weights_file), "export": export.figures(path)}
        metric = quality(export.observations, source.spec)[0]
        return Exported(path, metric, len(source.validation), figures, notes + self.closing(path))
