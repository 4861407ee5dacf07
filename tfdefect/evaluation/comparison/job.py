"""Comparing two models on the labelled images that neither has seen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tfdefect.artifacts.description import Spec
from tfdefect.artifacts.model_files import Model
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import Data, Sample, load_despite_damage
from tfdefect.datasets.options import DEFAULT_OPTIONS, DataOptions
from tfdefect.evaluation.comparison.result import KINDS, Comparison
from tfdefect.evaluation.jobs import checked_rules, log_notes, name_of, pinned, spec_of
from tfdefect.evaluation.metrics.rates import counted
from tfdefect.evaluation.observation import observe
from tfdefect.evaluation.report.cases import with_reasons
from tfdefect.evaluation.report.galleries import exhibits
from tfdefect.evaluation.report.page import check_report_path, write_page
from tfdefect.evaluation.selection import familiar_parts, with_digests
from tfdefect.evaluation.summary import Evaluation, summarise
from tfdefect.inspection import Inspector, Rules

MOST_PICTURES = {"broken": 360, "mended": 240, "other": 48}


def compare(
    old: Model | Inspector,
    new: Model | Inspector,
    data: Data,
    rules: Rules | Path | str | None = None,
    report: Path | str | None = None,
    options: DataOptions = DEFAULT_OPTIONS,
    threads: int | None = None,
) -> Comparison:
    """Score both models on the images of `data` that neither has seen. `rules` replaces those of both."""
    if report is not None:
        check_report_path(Path(report))
    specs = spec_of(old), spec_of(new)
    rules = checked_rules(checked_rules(rules, specs[0]), specs[1])
    dataset, damaged = load_despite_damage(data, options, specs[1].reading or specs[0].reading)
    log_notes(dataset.notes)
    place = ", ".join(map(str, dataset.roots))
    if not _unseen(dataset.samples, *specs):
        raise TfdefectError(f"One model or the other has seen every image in {place}. Compare them on new photos.")
    notes = [f"Left out: {message}" for message, _ in damaged]
    inspectors = pinned(old, rules, threads), pinned(new, rules, threads)
    return compare_on(*inspectors, dataset.samples, report, names=(name_of(old), name_of(new)), data=place, notes=notes)


def compare_on(
    old: Inspector,
    new: Inspector,
    samples: Sequence[Sample],
    report: Path | str | None = None,
    *,
    names: tuple[str, str] = ("", ""),
    data: str = "",
    notes: Sequence[str] = (),
) -> Comparison:
    """Leaves out the samples that either model has seen."""
    unseen = _unseen(samples, old.spec, new.spec)
    before, after = (
        summarise(observe(each, unseen), each.spec, each.rules, model=name, data=data)
        for each, name in zip((old, new), names, strict=True)
    )
    familiar = familiar_parts(unseen, with_digests(samples, old.spec.seen.trained + new.spec.seen.trained))
    comparison = Comparison(before, after, [*notes, *familiar, *_caveats(before, after, len(samples) - len(unseen))])
    if report is not None:
        _write_report(Path(report), comparison)
    return comparison


def _unseen(samples: Sequence[Sample], *specs: Spec) -> list[Sample]:
    seen = {digest for spec in specs for digest in (*spec.seen.trained, *spec.seen.tuned)}
    return [sample for sample in samples if sample.digest not in seen]


def _caveats(old: Evaluation, new: Evaluation, seen: int) -> Iterator[str]:
    if seen:
        yield f"Left out {counted(seen, 'image')} that one model or the other was trained or tuned on."
    if (old.outcomes.sides != new.outcomes.sides).any():
        yield "The models' rules tolerate different defects. Those of the new model decide which parts are defective."
    for name, each in ("old", old), ("new", new):
        if errors := [one.result.reasons[0] for one in each.outcomes.observations if not one.inspected]:
            lost = counted(len(errors), "image")
            yield f"The {name} model could not inspect {lost}, and each counts as its mistake. The first: {errors[0]}"


def _write_report(path: Path, comparison: Comparison) -> None:
    check_report_path(path)
    groups: dict[str, list] = {kind: [] for kind in KINDS.values()}
    for pair in comparison.changes:
        cases = {"Old": with_reasons(pair.old), "New": with_reasons(pair.new)}
        named = {name: replace(case, remark=case.remark and f"{name}: {case.remark}") for name, case in cases.items()}
        groups[KINDS[pair.change]].append(named)
    classes = list(dict.fromkeys([*comparison.new.per_class, *comparison.old.per_class]))
    galleries = exhibits(groups, MOST_PICTURES, classes, comparison.new.outcomes.observations)
    write_page(path, "comparison.html", comparison=comparison, galleries=galleries)
