"""Calibrating a stored model on a labelled data set."""

import logging
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import msgspec

from tfdefect import datasets, inspection
from tfdefect.artifacts import model_files
from tfdefect.artifacts.description import Spec, Thresholds
from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.options import DEFAULT_OPTIONS, DataOptions
from tfdefect.evaluation.calibration.fitting import CANNOT_PASS, fit_thresholds, fits_per_defect
from tfdefect.evaluation.calibration.refitting import observe_fully
from tfdefect.evaluation.calibration.search import Aim
from tfdefect.evaluation.calibration.strengths import within_specification
from tfdefect.evaluation.jobs import checked_rules, log_notes
from tfdefect.evaluation.metrics.verdicts import STOPPED
from tfdefect.evaluation.observation import Observation
from tfdefect.evaluation.selection import check_split, images_to_calibrate
from tfdefect.inspection import Inspector, Rules
from tfdefect.tasks import TASKS

logger = logging.getLogger(__name__)

UNDER_RULES = "These thresholds were fitted under rules that the model does not apply by itself. Inspect with them."


def calibrate(
    model: model_files.Model,
    data: datasets.Data,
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
    force: bool = False,
) -> Thresholds:
    """Refit a model's thresholds and, unless `dry_run`, store them in it. Limits are shares: 0.01 is 1%.

    Both limits together set a review band. `review` does so too, by taking 0 for a limit that is not given.
    Thresholds that stop most clean images are stored only with `force`.
    """
    if review:
        max_escape, max_overkill = max_escape or 0.0, max_overkill or 0.0
    check_split(split)
    aim = Aim(max_escape, max_overkill, escape_cost)
    if model_files.is_url(model) and not dry_run:
        raise TfdefectError(f"{model} is a server, which cannot be changed from here. Calibrate its SavedModel folder.")
    spec = inspection.describe(model)
    if not spec.knows_clean:
        raise TfdefectError(f"{model} cannot be calibrated. {CANNOT_PASS}")
    rules = checked_rules(rules, spec)
    dataset = datasets.load_dataset(data, options, reading=spec.reading)
    samples, notes = images_to_calibrate(dataset, spec.seen, split)
    log_notes(dataset.notes + notes)
    inspector = inspection.load(model, rules, threads).with_spec(spec)
    observations = observe_fully(inspector, samples)
    deciding = [each for each in observations if not within_specification(each.sample, inspector.rules)]
    _check_enough(deciding, spec, aim)
    fitted = fit_thresholds(observations, spec, max_escape, max_overkill, escape_cost, inspector.rules)
    if rules is not None:
        notes = [UNDER_RULES] * (rules.stored() != (spec.rules or {}))
        fitted = msgspec.structs.replace(fitted, rules=rules.stored(), notes=fitted.notes + notes)
    elif spec.thresholds.rules not in (None, spec.rules or {}):
        logger.warning("The last calibration was under rules of its own. This one is not: to keep them, pass --rules.")
    used = {each.sample.digest for each in observations if each.trusted} - set(spec.seen.tuned)
    spec = msgspec.structs.replace(
        spec.with_thresholds(fitted), seen=msgspec.structs.replace(spec.seen, tuned=spec.seen.tuned + sorted(used))
    )
    before, after = (_judged_by(each, deciding) for each in (inspector, inspector.with_spec(spec)))
    _log_effect(before, after)
    if not dry_run:
        if not force:
            _check_overkill(after, fitted, inspector.rules)
        kind, path = model_files.locate(model)
        with RunFolder(path).locked() if kind == "run" else nullcontext():
            model_files.write_spec(model, spec)
    return fitted


def _check_enough(observations: list[Observation], spec: Spec, aim: Aim) -> None:
    """Refuse where the images cannot say anything about the aim, so that the model stays as it is."""
    sides = {each.defective for each in observations if each.trusted}
    needs_defects = aim.max_escape is not None or (aim.max_overkill is None and TASKS[spec.task].names_classes)
    needs_clean = aim.max_overkill is not None or (aim.max_escape is None and not fits_per_defect(spec))
    if not observations:
        why = "no image is clean, and the rules tolerate every labelled defect."
    elif not sides:
        why = f"no image could be used. The first: {'; '.join(observations[0].result.reasons)}"
    elif needs_defects and True not in sides:
        why = "there are no defective images, so escapes are unknown. Add some, or give --max-overkill alone."
    elif needs_clean and False not in sides:
        why = "there are no clean images, so overkill is unknown. Add some, or give --max-escape alone."
    else:
        return
    raise TfdefectError(f"The thresholds could not be calibrated, and are unchanged: {why}")


def _check_overkill(observations: list[Observation], fitted: Thresholds, rules: Rules) -> None:
    stopping = ("fail",) if fitted.review else STOPPED  # a review band was asked for
    clean = [each.result for each in observations if each.trusted and not each.defective]
    failed = [each.verdict in stopping and not each.guard_only for each in clean]
    which = "clean images"
    if not failed and not (rules.classes or rules.regions):
        failed = [score >= max(fitted.fail.values()) for score in fitted.clean_scores]
        which = "clean images of the last calibration"
    if sum(failed) > len(failed) / 2:
        raise TfdefectError(
            f"The thresholds are unchanged: the new ones would stop {sum(failed)} of {len(failed)} {which}. Train "
            "longer, check the labels or set --max-overkill too. To store them all the same, pass --force."
        )


def _judged_by(inspector: Inspector, observations: list[Observation]) -> list[Observation]:
    return [
        replace(each, result=inspector.judge(each.result.findings)) if each.result.findings else each
        for each in observations
    ]


def _log_effect(before: list[Observation], after: list[Observation]) -> None:
    for when, outcome in ("Before", before), ("After", after):
        bad, good = ([each.result.verdict for each in outcome if each.defective == side] for side in (True, False))
        logger.info(
            f"{when}: {bad.count('pass')} of {len(bad)} defective images pass, {good.count('fail')} of {len(good)} "
            f"clean ones fail, and {bad.count('review')} defective and {good.count('review')} clean ones go to review."
        )
    logger.info("These images chose the thresholds, so that is optimistic. Check on others with `tfdefect evaluate`.")
