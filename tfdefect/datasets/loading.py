"""Loading a data set for training or scoring: every check runs, and blocking problems stop it."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import filterfalse, groupby
from typing import Any

from tfdefect.core.errors import TfdefectError
from tfdefect.core.terminal import printable
from tfdefect.datasets.memory import remembered_seed
from tfdefect.datasets.options import DEFAULT_OPTIONS, DataOptions
from tfdefect.datasets.reading import Problem
from tfdefect.datasets.sample import Dataset, Split
from tfdefect.datasets.sources import Data
from tfdefect.datasets.survey import Survey, survey

LISTED = 30
"""How many problems of one kind a text lists. The JSON of `check` has them all."""


def load_dataset(
    data: Data, options: DataOptions = DEFAULT_OPTIONS, seed: int | None = None, reading: dict[str, Any] | None = None
) -> Dataset:
    """Read one data set or several, in any known layout. One error lists all blocking problems.

    `reading` is a model's `Spec.reading`. Its training folders are then read and split as they were for training, and
    other folders get its classes. The seed is by default the model's, or else 0.
    """
    found = survey(data, options, remembered_seed(reading or {}) if seed is None else seed, reading)
    return _loaded(found, found.stopping)


def load_despite_damage(
    data: Data, options: DataOptions = DEFAULT_OPTIONS, reading: dict[str, Any] | None = None
) -> tuple[Dataset, list[tuple[str, Split | None]]]:
    """Go on past unreadable images. Each gives a message, and its split if the files define one."""
    found = survey(data, options, remembered_seed(reading or {}), reading)
    damaged = [each for each in found.stopping if each.kind == "unreadable" and each.file in found.given]
    if len(damaged) < len(found.stopping) or not found.dataset.samples:
        damaged = []
    rest = replace(found, problems=list(filterfalse(set(damaged).__contains__, found.problems)))
    dataset = _loaded(rest, [] if damaged else found.stopping)
    return dataset, [(each.message, found.given[each.file] if dataset.own_splits else None) for each in damaged]


def _loaded(found: Survey, stopping: list[Problem]) -> Dataset:
    dataset, place = found.usable, ", ".join(map(str, found.dataset.roots))
    if stopping:
        others = [note for note in dataset.notes if "--format" in note]
        head = f"{place} (read as {dataset.format}) has problems that would make labels wrong or lose them:"
        raise TfdefectError("\n".join([head, *list_problems(stopping), *others, advice(stopping)]))
    if not dataset.samples:
        raise TfdefectError(f"{place} has no labelled images left to use. `tfdefect check` shows how it is read.")
    notes = list(dataset.notes)
    for (skipped, kind), group in groupby(found.problems, lambda problem: (problem.blocking, problem.kind)):
        first, *rest = group
        more = f" `tfdefect check` lists {len(rest)} more like it ({kind})." if rest else ""
        notes.append(("Skipped: " if skipped else "") + first.message + more)
    return replace(dataset, notes=list(map(printable, notes)))


def list_problems(problems: Iterable[Problem]) -> list[str]:
    lines = []
    for kind, group in groupby(problems, lambda problem: problem.kind):
        messages = [printable(problem.message) for problem in group]
        lines += [f"  {kind} ({len(messages)}):", *(f"    {message}" for message in messages[:LISTED])]
        if len(messages) > LISTED:
            lines.append(f"    and {len(messages) - LISTED} more, which `tfdefect check --json` lists.")
    return lines


def advice(blocking: list[Problem]) -> str:
    text = "Mend these files, or leave them out with --skip-bad."
    if any(problem.kind == "image without label" for problem in blocking):
        text += (
            " If the images without labels are good parts, add --unlabelled-clean, or name their folder with"
            " --clean-class; if the labels are elsewhere, use --labels."
        )
    return text
