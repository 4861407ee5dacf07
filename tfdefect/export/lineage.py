"""What the user calibrated an export to outlives the next export of its run."""

import hashlib
import logging
import shlex
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tfdefect.artifacts import model_files
from tfdefect.artifacts.description import Lineage, Spec, Thresholds
from tfdefect.core.errors import TfdefectError

logger = logging.getLogger(__name__)


def stamped(export: Spec, run: Spec, calibrated: bool) -> Spec:
    """An export that took over a calibration counts as calibrated itself."""
    return replace(export, lineage=Lineage(run.weights, _digest(run), "" if calibrated else _digest(export)))


def calibration_to_keep(earlier: Path, run: Spec) -> Spec | None:
    """The description of the export about to be superseded, if it is of this run and has been calibrated since."""
    try:
        spec = model_files.read_spec(earlier)
    except TfdefectError:
        return None
    if lineage := spec.lineage:
        calibrated, same_run = lineage.thresholds != _digest(spec), lineage.weights == run.weights
        rival, perhaps_same = lineage.run_thresholds != _digest(run), False
    else:  # format version 1, in which a .tflite file does not name its run
        aimed = _aim(spec.thresholds) not in (_aim(run.thresholds), _aim(Thresholds({})))
        calibrated, same_run = aimed or bool(set(spec.seen.tuned) - set(run.seen.tuned)), spec.weights == run.weights
        rival = _aim(run.thresholds) != _aim(Thresholds({}))
        perhaps_same = earlier.is_file() and (spec.network, spec.seen.trained) == (run.network, run.seen.trained)
    if not calibrated:
        return None
    if same_run and not rival:
        return spec
    again = f"`tfdefect calibrate {shlex.quote(str(earlier if earlier.is_file() else earlier.parent))} DATA"
    again += "".join(f" {option}" for option in _options(spec.thresholds)) + "`"
    if same_run or perhaps_same:
        why = "so was the run since it was exported" if same_run else "it is too old to say whether it is of this run"
        raise TfdefectError(
            f"{earlier} has been calibrated, and {why}, so nothing was written. Choose another --out, or take the "
            f"run's thresholds with --drop-calibration; {again} then restores the aim."
        )
    logger.warning("%s was calibrated, but is of another run, so its thresholds cannot be kept: %s.", earlier, again)
    return None


def _aim(thresholds: Thresholds) -> tuple:
    return thresholds.max_escape, thresholds.max_overkill, thresholds.escape_cost, thresholds.rules


def _options(thresholds: Thresholds) -> list[str]:
    limits = {"--max-escape": thresholds.max_escape, "--max-overkill": thresholds.max_overkill}
    options = [f"{name} {100 * limit:g}%" for name, limit in limits.items() if limit is not None]
    if thresholds.escape_cost != Thresholds({}).escape_cost:
        options.append(f"--escape-cost {thresholds.escape_cost:g}")
    return options + ["--rules FILE.toml"] * bool(thresholds.rules)


def _digest(spec: Spec) -> str:
    given = spec.thresholds
    return hashlib.sha256(msgspec.json.encode([given.fail, given.review, spec.guard, *_aim(given)])).hexdigest()[:16]
