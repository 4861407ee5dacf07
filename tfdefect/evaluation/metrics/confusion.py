"""Confusion matrices of images and of pixels, and the figures that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import class_map
from tfdefect.evaluation.metrics.overlap import area
from tfdefect.evaluation.metrics.rates import ratio
from tfdefect.evaluation.observation import Observation, all_classes
from tfdefect.tasks import TASKS


@dataclass(frozen=True)
class Confusion:
    classes: list[str]
    counts: np.ndarray
    """Rows are the truth: clean, then the classes. Columns are the answers, likewise, and a last one for `error`."""

    @property
    def correct(self) -> int:
        return int(np.trace(self.counts))

    @property
    def accuracy(self) -> float:
        return self.correct / max(int(self.counts.sum()), 1)

    @property
    def mean_iou(self) -> float:
        """Over the background and every class that is labelled or predicted."""
        return float(np.mean([each["iou"] for each in self.by_class() if each["iou"] is not None] or [0]))

    def by_class(self) -> list[dict[str, float | None]]:
        """Precision, recall and IoU of each row; None where there is nothing to divide by."""
        rows = zip(np.diag(self.counts), self.counts.sum(1), self.counts.sum(0)[:-1], strict=True)
        return [
            {"precision": ratio(hits, said), "recall": ratio(hits, true), "iou": ratio(hits, true + said - hits)}
            for hits, true, said in rows
        ]


def class_probabilities(observation: Observation) -> dict[str | None, float]:
    """A classifier's probabilities, with None for a clean part."""
    scores = observation.result.findings.class_scores if observation.result.findings else {}
    return dict([*scores.items(), (None, max(1 - sum(scores.values()), 0))]) if scores else {}


def named_class(observation: Observation) -> str | None:
    """A classifier's likeliest class, or the class of the strongest defect that counts; None means clean."""
    if probabilities := class_probabilities(observation):
        return max(probabilities, key=probabilities.__getitem__)
    counted = observation.result.known
    return max(counted, key=lambda defect: defect.score).label if counted else None


def image_confusion(observations: Sequence[Observation], spec: Spec) -> Confusion:
    """An image with several classes is right if any of them is named, and else stands in its largest defect's row."""
    classes = all_classes(observations, spec.classes)
    index = {name: position for position, name in enumerate([None, *classes])}
    counts = np.zeros((len(index), len(index) + 1), np.int64)
    for observation in observations:
        true = named = named_class(observation)
        if named not in observation.sample.labels:
            true = max(observation.sample.defects, key=area).label if observation.defective else None
        counts[index[true], index[named] if observation.inspected else -1] += 1
    return Confusion(classes, counts)


def pixel_confusion(observations: Sequence[Observation], spec: Spec) -> Confusion:
    """Over all pixels at each image's own size, but for those that the labels ignore."""
    classes = all_classes(observations, spec.classes)
    counts = np.zeros((len(classes) + 1, len(classes) + 2), np.int64)
    for observation in observations:
        sample = observation.sample
        # An instance model's candidates overlap, and most are meant to be discarded.
        found = observation.result.known if TASKS[spec.task].ranked else observation.candidates
        truth = class_map(sample.defects, classes, sample.height, sample.width)
        answer = class_map(reversed(found), classes, sample.height, sample.width)
        own = np.zeros_like(counts)
        # Only the pixels under a mask are visited. Each is wiped once counted, and the rest are plain background.
        for mask in filter(None, [sample.ignore, *(defect.mask for defect in (*sample.defects, *found))]):
            inside, true, said = mask.pixels, truth[mask.window], answer[mask.window]
            if mask is not sample.ignore:
                cells = true[inside].astype(np.intp) * own.shape[1] + said[inside]
                own += np.bincount(cells, minlength=own.size).reshape(own.shape)
            true[inside] = said[inside] = 0
        own[0, 0] += sample.height * sample.width - (sample.ignore.area if sample.ignore else 0) - own.sum()
        if observation.inspected:
            counts += own
        else:
            counts[:, -1] += own.sum(1)
    return Confusion(classes, counts)
