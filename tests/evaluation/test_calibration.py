import numpy as np
import pytest
from evaluation_helpers import block, make_spec, observed, scored
from msgspec.structs import replace

from tfdefect.core.errors import TfdefectError
from tfdefect.evaluation import fit_thresholds
from tfdefect.evaluation.calibration.search import sigmoid
from tfdefect.inspection.rules.rule_file import ClassRule, Rules

SPEC = make_spec(classes=["pit"])


def fit(bad, good, spec=SPEC, **aim):
    return fit_thresholds(scored(spec, bad, good), spec, **aim)


def overlapping(seed, images=60):
    rng = np.random.default_rng(seed)
    return sigmoid(rng.normal(1.5, 1.5, images)), sigmoid(rng.normal(-1.5, 1.5, images))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("cost", [1, 5])
def test_the_cost_is_within_one_overkill_of_the_least(seed, cost):
    bad, good = overlapping(seed)
    threshold = fit(bad, good, escape_cost=cost).fail["pit"]
    costs = [cost * (bad < each).sum() + (good >= each).sum() for each in [threshold, *bad]]
    assert costs[0] <= min(costs) + 1


def test_a_threshold_lies_well_inside_the_gap_and_leans_to_fewer_escapes():
    assert 0.2 < fit([0.9, 0.95, 0.99], [0.1, 0.05, 0.01]).fail["pit"] < 0.5


def test_saturated_and_absent_scores():
    assert 0 < fit([1.0, 1.0], [None, None]).fail["pit"] < 0.5
    assert 0.9999 < fit([1.0] * 3, [0.9999] * 3).fail["pit"] <= 1


@pytest.mark.parametrize("seed", range(4))
def test_limits_hold_and_waste_nothing(seed):
    bad, good = overlapping(seed)
    low, high = fit(bad, good, max_escape=0.05).fail["pit"], fit(bad, good, max_overkill=0.05).fail["pit"]
    assert (bad < low).sum() <= 3 and (good >= low).sum() == (good >= np.sort(bad)[3]).sum()
    assert (good >= high).sum() <= 3 and (bad < high).sum() == (bad <= np.sort(good)[-4]).sum()


def test_both_limits_set_a_band():
    bad, good = overlapping(0)
    thresholds = fit(bad, good, max_escape=0.01, max_overkill=0.02)
    assert (bad < thresholds.review["pit"]).sum() == 0 and (good >= thresholds.fail["pit"]).sum() <= 1
    assert (thresholds.max_escape, thresholds.max_overkill) == (0.01, 0.02)
    assert any("60 defective images cannot show 1%" in note and "368" in note for note in thresholds.notes)


def test_a_band_spans_the_gap_when_the_sides_do_not_overlap():
    thresholds = fit([0.9, 0.95], [0.1, 0.05], max_escape=0, max_overkill=0)
    assert 0.1 < thresholds.review["pit"] < 0.4 < 0.6 < thresholds.fail["pit"] < 0.9


def test_a_class_leaves_the_shared_threshold_only_on_evidence():
    spec = make_spec()

    def thresholds(false_alarms):
        pits = scored(spec, [0.3, 0.35, 0.4, 0.5, 0.6], [0.05] * 5)
        return fit_thresholds(pits + scored(spec, [0.95] * 6, [0.6] * false_alarms, "scratch"), spec).fail

    assert thresholds(1)["pit"] == thresholds(1)["scratch"] < 0.3
    assert thresholds(4)["pit"] < 0.3 and 0.6 < thresholds(4)["scratch"] < 0.95


def test_without_clean_images_the_fit_is_per_defect():
    spec = make_spec("detect", ["pit"])
    observations = [observed(spec, [block()], [block(score=0.8), block(x=40, score=0.6)]) for _ in range(5)]
    thresholds = fit_thresholds(observations, spec)
    assert 0.6 < thresholds.fail["pit"] < 0.8
    assert "overkill is unknown" in thresholds.notes[0]


def test_one_sided_data_moves_thresholds_only_for_a_limit():
    assert fit([], [0.7, 0.1]).fail == {"pit": 0.5}
    assert "could not be calibrated" in fit([], [0.7, 0.1]).notes[0]
    assert fit([], [0.7, 0.1], max_overkill=0).fail["pit"] > 0.7
    classifier = make_spec("classify", ["pit"])
    assert fit([0.9, 0.2], [], classifier).fail == {"pit": 0.5}
    assert fit([0.9, 0.2], [], classifier, max_escape=0.01).fail["pit"] < 0.2
    assert fit([], []).fail == {"pit": 0.5}


@pytest.mark.parametrize(
    ("bad", "good", "aim", "says"),
    [
        ([0.9], [0.1], {}, "No image shows scratch"),
        ([0.4] * 4, [0.6] * 4, {}, "reject 4 of 4 clean images"),
        ([0.9, None], [0.1], {"max_escape": 0.01}, "escape limit is not met"),
    ],
)
def test_what_limits_the_fit_is_said(bad, good, aim, says):
    assert any(says in note for note in fit(bad, good, make_spec(), **aim).notes)


def test_a_classifier_that_saw_no_clean_part_fails_everything_and_says_so():
    thresholds = fit([0.9], [], replace(SPEC, task="classify", knows_clean=False))
    assert thresholds.fail == {"pit": 0}
    assert "cannot pass" in thresholds.notes[0]


def test_doubtful_frames_and_defects_that_the_rules_allow_do_not_move_the_fit():
    rules = Rules(classes={"pit": ClassRule(max_area_px=30)})
    small = [observed(SPEC, [], [block(width=2, score=0.7)]) for _ in range(3)]
    dark = scored(SPEC, [0.01], [], doubts=["dark"])
    observations = scored(SPEC, [0.8, 0.9], [0.1])
    assert (
        fit_thresholds(observations + small + dark, SPEC, rules=rules).fail == fit_thresholds(observations, SPEC).fail
    )


@pytest.mark.parametrize("aim", [{"max_escape": 1}, {"max_overkill": float("nan")}, {"escape_cost": 0}])
def test_a_senseless_aim_is_refused(aim):
    with pytest.raises(TfdefectError, match="must be"):
        fit([0.9], [0.1], **aim)
