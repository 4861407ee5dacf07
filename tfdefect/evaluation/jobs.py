"""Evaluating a stored model on a labelled data set."""

import logging
from pathlib import Path

from tfdefect import inspection
from tfdefect.artifacts import model_files
from tfdefect.artifacts.description import Spec
from tfdefect.datasets import Data, load_despite_damage
from tfdefect.datasets.options import DEFAULT_OPTIONS, DataOptions
from tfdefect.evaluation.limits import Stated
from tfdefect.evaluation.observation import observe
from tfdefect.evaluation.report.page import check_report_path, write_report
from tfdefect.evaluation.selection import check_split, familiar_parts, images_to_score, with_digests
from tfdefect.evaluation.summary import Evaluation, summarise
from tfdefect.inspection import Inspector, Rules

logger = logging.getLogger(__name__)


def evaluate(
    model: model_files.Model | Inspector,
    data: Data,
    split: str = "test",
    rules: Rules | Path | str | None = None,
    report: Path | str | None = None,
    options: DataOptions = DEFAULT_OPTIONS,
    threads: int | None = None,
    *,
    max_escape: float | None = None,
    max_overkill: float | None = None,
    max_stopped: float | None = None,
) -> Evaluation:
    """Score a model on one split of `data`: `test`, `val`, `train` or `all`. `report` names an HTML page to write.

    The limits, as shares, are those that the conclusion holds the model to. They change no verdict.
    """
    check_split(split)
    stated = Stated(max_escape, max_overkill, max_stopped)
    if report is not None:
        check_report_path(Path(report))
    spec = spec_of(model)
    rules = checked_rules(rules, spec)
    dataset, damaged = load_despite_damage(data, options, spec.reading)
    log_notes(dataset.notes)
    samples, notes = images_to_score(dataset, spec.seen, split)
    inspector, trained_on = pinned(model, rules, threads), with_digests(dataset.samples, spec.seen.trained)
    evaluation = summarise(
        observe(inspector, samples),
        inspector.spec,
        inspector.rules,
        model=name_of(model),
        data=", ".join(map(str, dataset.roots)),
        split=split,
        notes=notes + familiar_parts(samples, trained_on),
        unreadable=[message for message, own in damaged if split not in dataset.own_splits or own in (split, None)],
        stated=stated,
        trained_on=trained_on,
    )
    if report is not None:
        write_report(report, evaluation)
    return evaluation


def spec_of(model: model_files.Model | Inspector) -> Spec:
    return model.spec if isinstance(model, Inspector) else inspection.describe(model)


def name_of(model: model_files.Model | Inspector) -> str:
    return "" if isinstance(model, Inspector) else str(model)


def pinned(model: model_files.Model | Inspector, rules: Rules | None, threads: int | None) -> Inspector:
    """An inspector that does not follow a server to a newer version, so that no figure mixes two."""
    loaded = model if isinstance(model, Inspector) else inspection.load(model, rules, threads)
    return Inspector(loaded.spec, loaded.backend, rules or loaded.rules, threads or loaded.threads)


def checked_rules(rules: Rules | Path | str | None, spec: Spec) -> Rules | None:
    """Before the images are read and the network is loaded, which take time."""
    if isinstance(rules, str | Path):
        rules = inspection.read_rules(rules)
    if rules is not None:
        rules.check(spec)
    return rules


def log_notes(notes: list[str]) -> None:
    for note in notes:
        logger.info(note)
