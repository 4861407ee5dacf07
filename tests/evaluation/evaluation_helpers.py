"""Observations made by hand, and a NumPy network that finds the generator's defects."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from tfdefect.artifacts.description import Input, Spec, Thresholds
from tfdefect.core.defects import Defect, Mask
from tfdefect.datasets.sample import Sample
from tfdefect.evaluation import Observation
from tfdefect.inspection import Inspector
from tfdefect.inspection.result import Result
from tfdefect.tasks.findings import Findings

SIDE = 64


def make_spec(task="segment", classes=("pit", "scratch"), fail=0.5, **fields):
    fields.setdefault("thresholds", Thresholds(dict.fromkeys(classes, fail)))
    fields.setdefault("input", Input(SIDE, SIDE, 1))
    return Spec(network="fake", task=task, classes=list(classes), **fields)


def block(label="pit", x=4, y=4, width=8, height=8, score=1.0):
    mask = Mask.of(np.ones((height, width), bool), x, y)
    return Defect(label, mask.box, mask, score)


def observed(
    spec, truth=(), found=(), *, error=False, doubts=(), rules=None, name="a.png", ignore=None, scores=None, unknown=()
):
    """Judged by the real inspector. `scores` are a classifier's probabilities, in place of `found`."""
    sample = Sample(Path(name), SIDE, SIDE, 1, 8, str(name), "test", tuple(truth), ignore)
    if error:
        return Observation(sample, Result(str(name), "error", ("broken",), ""))
    if scores:
        found = [Defect(max(scores, key=scores.get), score=sum(scores.values()))]
    found = tuple(sorted(found, key=lambda defect: -defect.score))
    heat = np.eye(4, dtype=np.float32) if scores or spec.task == "anomaly" else None
    findings = Findings(
        SIDE, SIDE, found[0].score if found else 0.0, found, tuple(doubts), scores or {}, heat, tuple(unknown)
    )
    return Observation(sample, Inspector(spec, None, rules).judge(findings, str(name)))


def scored(spec, bad, good, label="pit", **keywords):
    """One image for each score; None means that nothing was found."""
    return [
        observed(spec, truth, [] if score is None else [block(label, score=float(score))], **keywords)
        for truth, scores in (([block(label)], bad), ([], good))
        for score in scores
    ]


def of_parts(observations, photos):
    """Each run of so many images shows one part."""
    return [
        replace(each, sample=replace(each.sample, part=f"part{index // photos}"))
        for index, each in enumerate(observations)
    ]


def random_blob(rng, label, score=1.0, near=None):
    x, y = rng.integers(0, 40, 2) if near is None else (np.array(near.box[:2]) + rng.integers(-1, 2, 2)).clip(0, 40)
    size = rng.integers(3, 20, 2) if near is None else (near.mask.height, near.mask.width)
    mask = Mask.of(rng.random(size) < 0.93, int(x), int(y))
    return Defect(label, mask.box, mask, score)


def random_observations(spec, seed, images=30, **keywords):
    """Near misses, doubles, wrong classes, false alarms and tied scores."""
    rng, observations = np.random.default_rng(seed), []
    for _ in range(images):
        truth = [random_blob(rng, str(rng.choice(spec.classes))) for _ in range(rng.integers(0, 3))]
        nearby = [each for each in truth for _ in range(rng.integers(0, 3))] + [None] * rng.integers(0, 3)
        found = [
            random_blob(rng, near.label if near and rng.random() < 0.8 else spec.classes[0], score, near)
            for near, score in zip(nearby, (rng.integers(1, 11, len(nearby)) / 10).tolist(), strict=True)
        ]
        observations.append(observed(spec, truth, found, **keywords))
    return observations


class Contrast:
    """A segmenter without weights: what is darker than its surroundings is a pit, and what is brighter a scratch."""

    stages, batch, workers = ("inspect",), 4, 1

    def __call__(self, stage, images):
        grey = [image[..., 0].astype(np.float32) for image in images]
        change = np.stack([cv2.GaussianBlur(each, (0, 0), 1) / cv2.GaussianBlur(each, (0, 0), 8) - 1 for each in grey])
        weights = np.exp(25 * np.stack([np.full_like(change, 0.14), -change, change], -1))
        return {"probabilities": weights / weights.sum(-1, keepdims=True)}
