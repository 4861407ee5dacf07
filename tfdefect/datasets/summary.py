"""What `tfdefect check` says about a data set."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfdefect.core.terminal import printable
from tfdefect.datasets.loading import advice, list_problems
from tfdefect.datasets.options import DEFAULT_OPTIONS, DataOptions
from tfdefect.datasets.reading import Problem
from tfdefect.datasets.sample import Dataset, Sample
from tfdefect.datasets.sources import Data
from tfdefect.datasets.splitting.splits import ORDER
from tfdefect.datasets.survey import survey


@dataclass(frozen=True)
class Summary:
    dataset: Dataset
    """Every image that could be read with its labels, duplicates included."""
    problems: list[Problem]
    stopping: list[Problem]
    """The blocking problems that --skip-bad does not pass over."""
    usable: Dataset
    """What `load_dataset` gives once nothing stops it."""

    @property
    def blocking(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.blocking]

    def as_json(self) -> dict[str, Any]:
        data = self.dataset
        ends = [end for sample in data.samples for end in sample.heights or ()]
        return {
            "format": data.format,
            "kind": data.kind,
            **_counts(data.samples),
            "splits": {split: _counts(data.split(split)) for split in ORDER if data.split(split)},
            "own_splits": [split for split in ORDER if split in data.own_splits],
            "image_sizes": {
                "width": _spread([sample.width for sample in data.samples]),
                "height": _spread([sample.height for sample in data.samples]),
            },
            "channels": max((sample.channels for sample in data.samples), default=None),
            "bits": max((sample.bits for sample in data.samples), default=None),
            "heights": [min(ends), max(ends)] if ends else None,
            "defect_sizes": _defect_sizes(data.samples),
            "notes": data.notes + data.split_note.splitlines(),
            "problems": [
                {"kind": p.kind, "file": str(p.file), "message": p.message, "blocking": p.blocking}
                for p in self.problems
            ],
        }

    def as_text(self) -> str:
        facts = self.as_json()
        lines = [
            f"Format: {facts['format']}, labelled with {facts['kind']}",
            f"Images: {facts['images']}, of which {facts['clean_images']} clean; {facts['annotations']} annotations",
        ]
        if facts["images"]:
            width, height = (_range(spread) for spread in facts["image_sizes"].values())
            values = f"{'colour' if facts['channels'] == 3 else 'grey'}, {facts['bits']}-bit"
            if facts["heights"]:
                values = "height maps from {:g} to {:g}".format(*facts["heights"])
            lines += [f"Pixels: {width} wide, {height} high; {values}", "", *_table(facts)]
        lines += ["", *facts["notes"]] if facts["notes"] else []
        if warnings := [problem for problem in self.problems if not problem.blocking]:
            lines += ["", "Warnings:", *list_problems(warnings)]
        if self.stopping:
            lines += ["", "Problems that stop training:", *list_problems(self.blocking), advice(self.blocking)]
        elif self.blocking:
            lines += ["", "Left out by --skip-bad:", *list_problems(self.blocking)]
        return "\n".join(map(printable, lines if self.problems else [*lines, "", "No problems found."]))


def check(data: Data, options: DataOptions = DEFAULT_OPTIONS, seed: int = 0) -> Summary:
    """Count the data and list its problems. Only a layout that cannot be read at all raises an error."""
    found = survey(data, options, seed)
    return Summary(found.dataset, found.problems, found.stopping, found.usable)


def _counts(samples: list[Sample]) -> dict[str, Any]:
    classes = Counter(defect.label for sample in samples for defect in sample.defects)
    return {
        "images": len(samples),
        "clean_images": sum(not sample.defects for sample in samples),
        "annotations": classes.total(),
        "classes": dict(sorted(classes.items())),
    }


def _defect_sizes(samples: list[Sample]) -> dict[str, Any]:
    """By class, the longer side of the box, and the area of the mask or else of the box."""
    sizes: dict[str, list[tuple[float, float]]] = {}
    for defect in (defect for sample in samples for defect in sample.defects):
        if defect.box is not None:
            width, height = defect.box[2] - defect.box[0], defect.box[3] - defect.box[1]
            area = defect.mask.area if defect.mask else width * height
            sizes.setdefault(defect.label, []).append((max(width, height), area))
    return {
        label: {"side_px": _spread([side for side, _ in pairs]), "area_px": _spread([area for _, area in pairs])}
        for label, pairs in sorted(sizes.items())
    }


def _spread(values: list[float]) -> dict[str, int]:
    return dict(zip(("min", "median", "max"), map(round, np.percentile(values or [0], [0, 50, 100])), strict=True))


def _range(spread: dict[str, int]) -> str:
    return str(spread["min"]) if spread["min"] == spread["max"] else "{min} to {max} (median {median})".format(**spread)


def _table(facts: dict[str, Any]) -> list[str]:
    """Names come last, so that wide scripts such as Chinese cannot push the columns apart."""
    columns = {**facts["splits"], "all": facts}
    lines = ["".join(f"{name:>8}" for name in columns)]
    for key, title in (("images", "images"), ("clean_images", "clean images")):
        lines.append("".join(f"{counts[key]:8}" for counts in columns.values()) + f"  {title}")
    for label in facts["classes"]:
        sizes = facts["defect_sizes"].get(label)
        size = f", {_range(sizes['side_px'])} px long" if sizes else ""
        numbers = "".join(f"{counts['classes'].get(label, 0):8}" for counts in columns.values())
        lines.append(f"{numbers}  {label}{size}")
    return lines
