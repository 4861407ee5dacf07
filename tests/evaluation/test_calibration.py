import numpy as np
import pytest
from evaluation_helpers import block, make_spec, observed, of_parts, scored
from msgspec.structs import replace

from tfdefect.core.defects import Defect
from tfdefect.core.errors import TfdefectError
from tfdefect.evaluation import fit_thresholds
from tfdefect.evaluation.calibration.search import Aim, fit_scores, logit, sigmoid
from tfdefect.evaluation.calibration.strengths import tolerated
from tfdefect.evaluation.calibration.tail import threshold_for_overkill
from tfdefect.inspection.rules.rule_file import ClassRule, Rules

SPEC = make_spec(classes=["pit"])


def fit(bad, good, spec=SPEC, label="pit", **aim):
    return fit_thresholds(scored(spec, bad, good, label), spec, **aim)


def overlapping(seed, images=60):
    rng = np.random.default_rng(seed)
    return sigmoid(rng.normal(1.5, 1.5, images)), sigmoid(rng.normal(-1.5, 1.5, images))


SIDES = {
    "overlapping": (lambda rng, n: rng.normal(1.5, 1.5, n), lambda rng, n: rng.normal(-1.5, 1.5, n)),
    "separate": (lambda rng, n: rng.normal(4, 1.5, n), lambda rng, n: rng.normal(-2.5, 1.2, n)),
    "a few faint": (lambda rng, n: rng.normal(rng.choice([6, 6, 6, -1], n), 2), lambda rng, n: rng.gumbel(-5, 1.2, n)),
    "distances": (lambda rng, n: rng.gamma(3, 0.17, n) + 0.05, lambda rng, n: rng.gumbel(0, 0.07, n)),
}


def cheapest_gap(bad, good):
    edges = np.sort([0, *bad, *good, 1])
    trials = edges[:-1] + np.diff(edges) / 3
    return trials[np.argmin([5 * (bad < each).sum() + (good >= each).sum() for each in trials])]


@pytest.mark.parametrize("sides", SIDES)
@pytest.mark.parametrize("counts", [(5, 30), (15, 60)])
def test_on_new_parts_the_fit_costs_less_and_varies_less_than_the_cheapest_gap(sides, counts):
    rng = np.random.default_rng(1)
    new_bad, new_good = (np.sort(sigmoid(draw(rng, 20_000))) for draw in SIDES[sides])
    drawn = [[sigmoid(draw(rng, n)) for draw, n in zip(SIDES[sides], counts, strict=True)] for _ in range(60)]
    ours, theirs = np.array([(fit_scores(*each, Aim()).fail, cheapest_gap(*each)) for each in drawn]).T

    def cost(thresholds):
        escapes, passed = np.searchsorted(new_bad, thresholds), np.searchsorted(new_good, thresholds)
        return (5 * counts[0] / counts[1] * escapes + len(new_good) - passed) / len(new_good)

    for measure in np.mean, np.std:  # with separate sides, both cost next to nothing
        assert measure(cost(ours)) < max(measure(cost(theirs)), 0.005)
    assert logit(ours).std() < logit(theirs).std()


@pytest.mark.parametrize("seed", range(5))
def test_a_few_sure_defects_do_not_draw_the_threshold_to_themselves(seed):
    good = [*np.random.default_rng(seed).uniform(0.3, 0.8, 40), 0.83]
    assert 0.75 < fit_scores([0.96, 0.98, 0.99, 0.995], good, Aim()).fail < 0.9


def test_one_odd_image_moves_the_threshold_little():
    rng = np.random.default_rng(0)
    bad, good = sigmoid(rng.normal(3, 1, 15)), sigmoid(rng.normal(-3, 1, 60))
    plain = logit(fit_scores(bad, good, Aim()).fail)
    assert abs(logit(fit_scores(bad, [*good, 0.8], Aim()).fail) - plain) < 0.5
    assert abs(logit(fit_scores([*bad, 0.05], good, Aim()).fail) - plain) < 0.7


def test_a_set_rich_in_defects_weighs_them_as_a_third():
    assert Aim().escape_weight(10, 60) == 5 and Aim().escape_weight(200, 60) * 200 == pytest.approx(5 * 20)
    bad, good = overlapping(0, 600)
    rich, poor = (logit(fit_scores(each, good[:300], Aim()).fail) for each in (bad, bad[:100]))
    assert rich == pytest.approx(poor, abs=0.25)


@pytest.mark.parametrize("images", [2, 5, 10, 40, 300])
@pytest.mark.parametrize("draw", ["normal", "gumbel"])
def test_clean_scores_alone_give_about_the_overkill_asked_for(images, draw):
    rng = np.random.default_rng(0)
    new, drawn = (sigmoid(getattr(rng, draw)(0, 0.7, size)) for size in (20_000, (200, images)))
    thresholds = np.array([threshold_for_overkill(each, 0.02) for each in drawn])
    assert (0.005 if images > 10 else 0.001) < np.mean([(new >= each).mean() for each in thresholds]) < 0.035
    assert np.median(thresholds) < sigmoid(logit(np.quantile(new, 0.98)) + 1.75)


def test_a_defective_part_among_the_clean_ones_does_not_blind_the_threshold():
    good = sigmoid(np.random.default_rng(0).normal(-3, 0.7, 30))
    assert threshold_for_overkill([*good, 0.9999], 0.02) < 0.6
    assert threshold_for_overkill(good, 0) > threshold_for_overkill(good, 0.02) > threshold_for_overkill(good, 0.6)
    assert 0.5 < threshold_for_overkill([0.5], 0.02) < 0.99


@pytest.mark.parametrize("start", [0.1, 0.99])
def test_a_model_of_good_parts_takes_its_threshold_from_clean_images(start):
    spec, good = make_spec("anomaly", ["unknown"], start), [0.4, 0.42, 0.45, 0.47]
    thresholds = fit([], good, spec, label="unknown")
    assert thresholds.fail == {"unknown": threshold_for_overkill(good, 0.02)} and thresholds.max_overkill == 0.02
    assert 0.47 < fit([], good, spec, label="unknown", max_overkill=0.1).fail["unknown"] < thresholds.fail["unknown"]


def test_clean_scores_are_kept_evenly_ranked():
    assert fit([0.9], [0.3, 0.1, 0.2]).clean_scores == [0.1, 0.2, 0.3]
    kept = fit([0.9], np.linspace(0, 0.5, 399)).clean_scores
    assert kept == pytest.approx(np.linspace(0, 0.5, 200), abs=1e-6)


def test_labelled_defects_that_the_rules_tolerate_do_not_pull_the_threshold_down():
    rules, observations = Rules(classes={"pit": ClassRule(max_area_px=30)}), scored(SPEC, [0.8, 0.9], [0.1, 0.3])
    small = [observed(SPEC, [block(width=2)], [block(score=0.2)]) for _ in range(6)]
    for aim in {}, {"max_escape": 0.01}:
        fitted = fit_thresholds(observations + small, SPEC, rules=rules, **aim)
        assert fitted.fail == fit_thresholds(observations, SPEC, **aim).fail
    assert "6 images whose labelled defects the rules tolerate" in fitted.notes[-1]


@pytest.mark.parametrize(
    ("rule", "labels", "accepted"),
    [
        ({"max_area_px": 30}, [block(width=2), block()], [True, False]),
        ({"max_area_px": 300}, [Defect("pit", (0, 0, 4, 4))], [False]),
        ({"max_count": 1}, [block()], [True]),
        ({"max_count": 1}, [block(), block(x=30)], [False, False]),
        ({"max_count": 1}, [Defect("pit")], [False]),
        ({"ignore": True}, [Defect("pit"), Defect("dent")], [True, False]),
    ],
)
def test_which_labels_the_rules_tolerate(rule, labels, accepted):
    assert tolerated(observed(SPEC, labels).sample, Rules(classes={"pit": ClassRule(**rule)})) == accepted


def test_a_threshold_lies_well_inside_the_gap_and_leans_to_fewer_escapes():
    assert 0.2 < fit([0.9, 0.95, 0.99], [0.1, 0.05, 0.01]).fail["pit"] < 0.5


def test_saturated_and_absent_scores():
    assert 0 < fit([1.0, 1.0], [None, None]).fail["pit"] < 0.6
    assert 0.9999 < fit([1.0] * 3, [0.9999] * 3).fail["pit"] <= 1


@pytest.mark.parametrize("seed", range(4))
def test_limits_hold_and_are_used(seed):
    bad, good = overlapping(seed)
    low, high = fit(bad, good, max_escape=0.05).fail["pit"], fit(bad, good, max_overkill=0.05).fail["pit"]
    assert (bad < low).sum() <= 3 and low > np.sort(bad)[0]
    assert (good >= high).sum() <= 3 and high < np.sort(good)[-1]


def test_limits_hold_on_new_parts_on_average():
    new_bad, new_good = overlapping(0, 20_000)
    bands = [fit_scores(*overlapping(seed), Aim(0.05, 0.05)) for seed in range(1, 60)]
    assert 0.03 < np.mean([(new_bad < band.review).mean() for band in bands]) < 0.06
    assert 0.03 < np.mean([(new_good >= band.fail).mean() for band in bands]) < 0.06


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
        fit_thresholds(observations + small + dark, SPEC, rules=rules).fail == fit([0.8, 0.9], [0.1, *[None] * 3]).fail
    )


@pytest.mark.parametrize("aim", [{"max_escape": 1}, {"max_overkill": float("nan")}, {"escape_cost": 0}])
def test_a_senseless_aim_is_refused(aim):
    with pytest.raises(TfdefectError, match="must be"):
        fit([0.9], [0.1], **aim)


def test_a_threshold_is_not_lowered_until_good_parts_go_to_review():
    rules = Rules(classes={"pit": ClassRule(max_area_px=20)})
    unmeasured = [observed(SPEC, [], [block(width=0, score=score)]) for score in np.linspace(0.2, 0.4, 30)]
    fitted = fit_thresholds(scored(SPEC, [0.1, 0.7, 0.8, 0.9], []) + unmeasured, SPEC, max_overkill=0.1, rules=rules)
    assert fitted.fail["pit"] > 0.38


def test_the_notes_count_parts_where_they_are_known():
    notes = fit_thresholds(of_parts(scored(SPEC, [0.9] * 12, [0.1] * 12), 3), SPEC, max_escape=0.01).notes
    assert notes[0].startswith("4 defective parts cannot show 1% escapes")
