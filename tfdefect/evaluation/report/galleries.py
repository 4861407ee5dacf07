"""Cases as a page shows them: named, and pictured as far as the page's size allows."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from tfdefect.core.progress import track
from tfdefect.core.threads import cores, ordered_map
from tfdefect.evaluation.observation import Observation
from tfdefect.evaluation.report.cases import Case
from tfdefect.evaluation.report.thumbnails import Pictures, draw_cases

Answers = dict[str, Case]
"""What one or more models made of one image, by the title of each."""


class Exhibit(NamedTuple):
    name: str
    truth: str
    answers: Answers
    pictures: Pictures | None


def exhibits(
    groups: Mapping[str, Sequence[Answers]], most: Mapping[str, int], classes: list[str], among: Sequence[Observation]
) -> dict[str, list[Exhibit]]:
    """`most` says how many of each group get pictures. Images are named from the folder that holds all of `among`."""
    pictured = [answers for name, group in groups.items() for answers in group[: most[name]]]
    side = 224 if len(pictured) <= 300 else 144
    drawn = ordered_map(lambda answers: draw_cases(list(answers.values()), classes, side), pictured, cores())
    pictures = dict(zip(map(id, pictured), track(drawn, "Drawing the report", len(pictured)), strict=True))
    folders = {each.sample.path.absolute().parent.parts for each in among}
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))))

    def exhibit(answers: Answers) -> Exhibit:
        sample = next(iter(answers.values())).observation.sample
        name = Path(*sample.path.absolute().parts[depth:]).as_posix()
        return Exhibit(name, ", ".join(sample.labels) or "clean", answers, pictures.get(id(answers)))

    return {name: list(map(exhibit, group)) for name, group in groups.items()}
