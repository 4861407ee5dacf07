"""Fitting what a finished network still needs: its thresholds and, for a cascade, its gate. Needs no TensorFlow."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from tfdefect.datasets.sample import Sample
from tfdefect.defects import box_iou
from tfdefect.evaluation import Observation, fit_thresholds, observe
from tfdefect.images import read_image
from tfdefect.inspection import Inspector, frames
from tfdefect.spec import Spec

GATE_MARGIN = 2.0
"""The gate opens at odds this many times lower than the weakest validation defect needs; new ones may be weaker."""


def tune(inspector: Inspector, samples: Sequence[Sample], observations: Sequence[Observation] = ()) -> Spec:
    """The inspector's description, refitted on `samples` to the aim that its thresholds record.

    `observations` of those samples, made without a gate, save inspecting them again.
    """
    inspector = inspector.with_spec(replace(inspector.spec, gate=None))
    aim, observations = inspector.spec.thresholds, observations or observe(inspector, samples)
    thresholds = fit_thresholds(observations, inspector.spec, aim.max_escape, aim.max_overkill, aim.escape_cost)
    inspector = inspector.with_spec(replace(inspector.spec, thresholds=thresholds))
    if "gate" not in inspector.backend.stages:
        return inspector.spec
    found = [(each.sample, each.result.findings) for each in observations if each.defective and each.result.findings]
    caught = [sample for sample, findings in found if inspector.judge(findings).verdict != "pass"]
    weakest = min((max(_gate_scores(inspector, sample), default=0) for sample in caught), default=0.0)
    return replace(inspector.spec, gate=min(weakest / (weakest + GATE_MARGIN * (1 - weakest)), 0.5))


def _gate_scores(inspector: Inspector, sample: Sample) -> Iterator[float]:
    """Of the tiles that hold a labelled defect."""
    size, pixels = inspector.spec.input, read_image(sample.path)
    if size.tiled:
        pixels, boxes = frames.conform(pixels, size), np.array([defect.box for defect in sample.defects])
        tiles = (
            frames.cut_tile(pixels, x, y, size)
            for y in frames.tile_origins(sample.height, size.height, size.overlap)
            for x in frames.tile_origins(sample.width, size.width, size.overlap)
            if box_iou(np.array([[x, y, x + size.width, y + size.height]]), boxes).any()
        )
    else:
        tiles = (frames.fit(whole, size) for whole in [pixels])
    for tile in tiles:
        yield inspector.backend("gate", tile[None])["defective"].item()
