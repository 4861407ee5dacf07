"""Evaluating a stored model on a labelled data set."""

import logging
from pathlib import Path

from tfdefect import inspection
from tfdefect.artifacts import model_files
from tfdefect.artifacts.description import Spec
from tfdefect.datasets.options import DEFAULT_OPTIONS, DataOptions, with_class_options
from tfdefect.evaluation.observation import observe
from tfdefect.evaluation.report.page import check_report_path, write_report
from tfdefect.evaluation.selection import check_split, images_to_score, read_despite_damage
from tfdefect.evaluation.summary import Evaluation, summarise
from tfdefect.inspection import Inspector, Rules

logger = logging.getLogger(__name__)


def evaluate(
    model: model_files.Model | Inspector,
    data: Path | str,
    split: str = "test",
    rules: Rules | Path | str | None = None,
    report: Path | str | None = None,
    options: DataOptions = DEFAULT_OPTIONS,
    threads: int | None = None,
) -> Evaluation:
    """Score a model on one split of `data`: `test`, `val`, `train` or `all`. `report` names an HTML page to write."""
    check_split(split)
    if report is not None:
        check_report_path(Path(report))
    spec = model.spec if isinstance(model, Inspector) else model_files.read_spec(model)
    rules = checked_rules(rules, spec)
    dataset, unreadable = read_despite_damage(Path(data), with_class_options(options, spec.reading), split)
    log_notes(dataset.notes)
    samples, notes = images_to_score(dataset, spec.seen, split)
    if isinstance(model, Inspector):
        inspector, model = Inspector(spec, model.backend, rules or model.rules, threads or model.threads), ""
    else:
        inspector = inspection.load(model, rules, threads)
    observations = observe(inspector, samples)
    evaluation = summarise(
        observations, spec, inspector.rules, model=model, data=data, split=split, notes=notes, unreadable=unreadable
    )
    if report is not None:
        write_report(report, evaluation)
    return evaluation


def checked_rules(rules: Rules | Path | str | None, spec: Spec) -> Rules | None:
    """Before the images are read and the network is loaded, which take time."""
    if isinstance(rules, str | Path):
        rules = inspection.read_rules(rules)
    if rules is not None:
        rules.check(spec)
    return rules


def log_notes(notes: list[str]) -> None:
    for note in notes:
        if "with seed" not in note:  # a drawn split plays no part here
            logger.info(note)
