"""The numbers behind the report's precision-recall curves and its recall by defect size."""

import math
from collections import defaultdict

import numpy as np

from tfdefect.evaluation.metrics.overlap import area
from tfdefect.evaluation.metrics.rates import Rate, rate
from tfdefect.evaluation.metrics.verdicts import Judged
from tfdefect.evaluation.observation import labelled_with
from tfdefect.evaluation.summary import Evaluation
from tfdefect.tasks import TASKS

RECALLS = np.linspace(0, 1, 101)


def precision_recall(evaluation: Evaluation) -> dict[str, dict[str, list[float]]]:
    """For each chart's title and each curve's name, the best precision at or past each of 101 steps of recall."""
    charts = {}
    for shape, precisions in evaluation.scores.precisions.items():
        title = f"{'Boxes' if shape == 'box' else 'Masks'}, at an IoU of 0.5"
        charts[title] = dict(zip(precisions.classes, precisions.curves[:, 0].tolist(), strict=True))
    outcomes = evaluation.outcomes
    classes, (scores, truth, defective, _) = outcomes.spec.classes, outcomes.images
    findings = [each.result.findings for each in outcomes.observations]
    if not TASKS[outcomes.spec.task].shapes:
        scores = np.array([[each.class_scores.get(name, -1) if each else -1 for name in classes] for each in findings])
    if not charts and truth.any() and TASKS[outcomes.spec.task].names_classes:
        present = np.flatnonzero(truth.any(0))
        charts["Images, by class"] = {classes[index]: _curve(scores[:, index], truth[:, index]) for index in present}
    if defective.any() and not defective.all():
        overall = np.array([each.score if each else -1 for each in findings])
        charts["Images, defective or clean"] = {"any defect": _curve(overall, defective)}
    return charts


def _curve(scores: np.ndarray, truth: np.ndarray) -> list[float]:
    """A negative score was never found, so the curve may end short of full recall."""
    levels = np.unique(scores[scores >= 0])[::-1]
    hits, said = (len(side) - np.searchsorted(np.sort(side), levels) for side in (scores[truth], scores))
    best = np.append(np.maximum.accumulate((hits / said)[::-1])[::-1], 0)
    return best[np.searchsorted(hits / truth.sum(), RECALLS)].tolist()


def recall_by_size(evaluation: Evaluation) -> list[tuple[str, Rate]]:
    """The share found in each fourfold step of area. A classifier's images go by their largest defect."""
    outcomes = evaluation.outcomes
    labelled = outcomes.labelled or [
        Judged(max(each.sample.defects, key=area), each.sample.part, each.result.verdict)
        for each in labelled_with(outcomes.bad, "box")
    ]
    steps = defaultdict(list)
    for defect, part, verdict in labelled:
        steps[int(math.log2(max(area(defect), 4)) // 2)].append((part, verdict == "fail"))
    return [
        (f"{4**step if step > 1 else 1:,} to {4 ** (step + 1) - 1:,}", rate(found, outcomes.fair))
        for step, found in sorted(steps.items())
    ]
