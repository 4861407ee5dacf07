"""Calibrating a stored model on a labelled data set."""

import logging
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import msgspec

from tfdefect import datasets, inspection
from tfdefect.artifacts import model_files
from tfdefect.artifacts.description import Seen, Spec, Thresholds
from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.options import DEFAULT_OPTIONS, DataOptions, with_class_options
from tfdefect.evaluation.calibration.fitting import CANNOT_PASS, check_aim, fit_thresholds
from tfdefect.evaluation.jobs import checked_rules, log_notes
from tfdefect.evaluation.observation import Observation, observe
from tfdefect.evaluation.selection import check_split, images_to_calibrate
from tfdefect.inspection import Inspector, Rules

logger = logging.getLogger(__name__)


def calibrate(
    model: model_files.Model,
    data: Path | str,
    split: str = "val",
    max_escape: float | None = None,
    max_overkill: float | None = None,
    *,
    escape_cost: float = 5.0,
    review: bool = False,
    rules: Rules | Path | str | None = None,
    options: DataOptions = DEFAULT_OPTIONS,
    threads: int | None = None,
    dry_run: bool = False,
) -> Thresholds:
    """Refit a model's thresholds and, unless `dry_run`, store them in it. Limits are shares: 0.01 is 1%.

    Both limits together set a review band. `review` does so too, by taking 0 for a limit that is not given.
    """
    if review:
        max_escape, max_overkill = max_escape or 0.0, max_overkill or 0.0
    check_split(split)
    check_aim(max_escape, max_overkill, escape_cost)
    if model_files.is_url(model) and not dry_run:
        raise TfdefectError(f"{model} is a server, which cannot be changed from here. Calibrate its SavedModel folder.")
    spec = model_files.read_spec(model)
    if not spec.knows_clean:
        raise TfdefectError(f"{model} cannot be calibrated. {CANNOT_PASS}")
    rules = checked_rules(rules, spec)
    dataset = datasets.load_dataset(data, with_class_options(options, spec.reading))
    samples, notes = images_to_calibrate(dataset, spec.seen, split)
    log_notes(dataset.notes + notes)
    inspector = inspection.load(model, rules, threads)
    ungated = msgspec.structs.replace(spec, gate=spec.gate and 0.0)  # or no threshold could fall below the gate
    observations = observe(inspector.with_spec(ungated), samples)
    _check_enough(observations, spec, max_escape, max_overkill)
    fitted = fit_thresholds(observations, spec, max_escape, max_overkill, escape_cost, inspector.rules)
    used = {each.sample.digest for each in observations if each.trusted} - set(spec.seen.tuned)
    spec = msgspec.structs.replace(
        spec.with_thresholds(fitted), seen=Seen(spec.seen.trained, spec.seen.tuned + sorted(used))
    )
    if not dry_run:
        kind, path = model_files.locate(model)
        with RunFolder(path).locked() if kind == "run" else nullcontext():
            model_files.write_spec(model, spec)
    _log_effect(observations, inspector.with_spec(spec))
    return fitted


def _check_enough(
    observations: list[Observation], spec: Spec, max_escape: float | None, max_overkill: float | None
) -> None:
    """Refuse where the images cannot say anything about the aim, so that the model stays as it is."""
    sides = {each.defective for each in observations if each.trusted}
    if not sides:
        why = f"no image could be used. The first: {'; '.join(observations[0].result.reasons)}"
    elif True not in sides and (max_escape is not None or max_overkill is None):
        why = "there are no defective images, so escapes are unknown. Add some, or give --max-overkill alone."
    elif False not in sides and (max_overkill is not None or (max_escape is None and spec.task == "classify")):
        why = "there are no clean images, so overkill is unknown. Add some, or give --max-escape alone."
    else:
        return
    raise TfdefectError(f"The thresholds could not be calibrated, and are unchanged: {why}")


def _log_effect(observations: list[Observation], inspector: Inspector) -> None:
    rejudged = [
        replace(each, result=inspector.judge(each.result.findings)) if each.result.findings else each
        for each in observations
    ]
    for when, outcome in ("Before", observations), ("After", rejudged):
        bad, good = ([each.result.verdict for each in outcome if each.defective == side] for side in (True, False))
        logger.info(
            f"{when}: {bad.count('pass')} of {len(bad)} defective images pass, {good.count('fail')} of {len(good)} "
            f"clean ones fail, and {(bad + good).count('review')} go to review."
        )
    logger.info("These images chose the thresholds, so that is optimistic. Check on others with `tfdefect evaluate`.")
