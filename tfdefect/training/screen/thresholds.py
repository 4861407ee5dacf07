"""Thresholds from the screen's held-out scores, which are many more than the validation images'."""

from collections.abc import Sequence

from msgspec.structs import replace

from tfdefect.artifacts.description import Spec, Thresholds
from tfdefect.datasets.sample import Sample
from tfdefect.evaluation.calibration.fitting import evenly_ranked
from tfdefect.evaluation.calibration.search import Aim, Band, fit_scores
from tfdefect.evaluation.metrics.rates import counted

Scored = Sequence[tuple[Sample, float]]
ORDINARY = 0.5
"""The memory is scaled so that this is its threshold."""


def sides(scored: Scored) -> tuple[list[float], list[float]]:
    """The scores of the defective images, and those of the clean ones."""
    return [score for each, score in scored if each.defects], [score for each, score in scored if not each.defects]


def held_out_thresholds(scored: Scored, spec: Spec) -> Thresholds:
    """One for all classes, to the aim that `spec` records."""
    aim, (bad, good) = spec.thresholds, sides(scored)
    band = fit_scores(bad, good, Aim(aim.max_escape, aim.max_overkill, aim.escape_cost)) if bad else Band(ORDINARY, 1)
    return replace(
        aim,
        fail=dict.fromkeys(spec.classes, band.fail),
        review=dict.fromkeys(spec.classes, band.review) if band.review < band.fail else {},
        notes=[f"Fitted on {counted(len(scored), 'image')}, each scored without what was learnt from it."],
        fitted_on=sorted(each.digest for each, _ in scored if each.split == "val"),
        clean_scores=evenly_ranked(good),
    )
