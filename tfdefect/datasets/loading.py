"""Loading a data set for training or scoring: every check runs, and blocking problems stop it."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from tfdefect.core.errors import TfdefectError
from tfdefect.core.terminal import printable
from tfdefect.datasets.options import DEFAULT_OPTIONS, DataOptions
from tfdefect.datasets.reading import Problem
from tfdefect.datasets.sample import Dataset
from tfdefect.datasets.survey import survey

LISTED = 30
"""How many problems of one kind a text lists. The JSON of `check` has them all."""


def load_dataset(path: Path | str, options: DataOptions = DEFAULT_OPTIONS, seed: int = 0) -> Dataset:
    """Read a data set in any known layout. Warnings go in `Dataset.notes`; one error lists all blocking problems."""
    found = survey(Path(path), options, seed)
    dataset = found.dataset
    blocking = [problem for problem in found.problems if problem.blocking]
    if blocking and not (options.skip_bad and dataset.samples):
        others = [note for note in dataset.notes if "--format" in note]
        head = f"{path} (read as {dataset.format}) has problems that would make labels wrong or lose them:"
        raise TfdefectError("\n".join([head, *list_problems(blocking), *others, advice(blocking)]))
    if not dataset.samples:
        raise TfdefectError(f"{path} has no labelled images left to use. `tfdefect check` shows how it is read.")
    notes = list(dataset.notes)
    for (skipped, kind), group in groupby(found.problems, lambda problem: (problem.blocking, problem.kind)):
        first, *rest = group
        more = f" `tfdefect check` lists {len(rest)} more like it ({kind})." if rest else ""
        notes.append(("Skipped: " if skipped else "") + first.message + more)
    samples = [sample for sample in dataset.samples if sample.path not in found.leaked]
    return replace(dataset, samples=samples, notes=list(map(printable, notes)))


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
