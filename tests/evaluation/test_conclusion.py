"""Figures to sign: parts, tolerated defects, the guard, models of good parts, and the ending in plain words."""

import json
from dataclasses import replace

import numpy as np
import pytest
from evaluation_helpers import block, make_spec, observed, of_parts, scored

from tfdefect.artifacts.description import Seen, Thresholds
from tfdefect.core.defects import UNKNOWN, Defect
from tfdefect.core.errors import TfdefectError
from tfdefect.evaluation import quality, selection_score, summarise
from tfdefect.evaluation.limits import Stated
from tfdefect.evaluation.metrics.rates import exact_interval
from tfdefect.evaluation.report.sweep import sweep
from tfdefect.inspection.rules.rule_file import ClassRule, Rules, parse_rules

SPEC = make_spec()
ANOMALY = make_spec("anomaly", [UNKNOWN])


def test_intervals_count_parts():
    photos = scored(SPEC, [0.1] * 5 + [0.9] * 95, [0.1] * 100)
    alone, grouped = summarise(photos, SPEC), summarise(of_parts(photos, 5), SPEC)
    assert alone.verdicts.escapes.interval == list(exact_interval(5, 100))
    assert grouped.verdicts.escapes.interval == grouped.per_defect.missed.interval == list(exact_interval(1, 20))
    assert grouped.per_class["pit"].overkill.interval == list(exact_interval(0, 20))
    assert [grouped.as_json()[key] for key in ("escapes", "escape_of", "escape_parts")] == [5, 100, 20]
    assert "on 20 parts" in grouped.as_text() and "on 20 parts" not in alone.as_text()


@pytest.mark.parametrize("seed", range(5))
def test_an_interval_holds_its_rate_however_unequal_the_parts(seed):
    rng = np.random.default_rng(seed)
    photos = of_parts(scored(SPEC, [0.1] * rng.integers(1, 80), []), 80) + scored(SPEC, [0.9] * rng.integers(30), [])
    escapes = summarise(photos, SPEC).verdicts.escapes
    assert escapes.interval[0] <= escapes.rate <= escapes.interval[1]


def test_a_tolerated_defect_is_no_escape():
    rules, large = Rules(classes={"pit": ClassRule(max_area_px=100)}), block(width=20, height=20)
    cases = [([block()], [block()]), ([block()], []), ([block()], [large]), ([large, block(x=40)], [])]
    cases += [([Defect("pit")], []), ([], [])]
    evaluation = summarise([observed(SPEC, *case, rules=rules) for case in cases], SPEC, rules)
    figures = evaluation.as_json()
    assert [figures[key] for key in ("escapes", "escape_of", "tolerated_images", "images")] == [2, 2, 3, 6]
    assert [figures[key] for key in ("overkill", "overkill_of", "stopped", "stopped_of")] == [0, 1, 1, 4]
    assert figures["verdicts"]["tolerated"] == {"fail": 1, "review": 0, "pass": 2, "error": 0}
    assert (evaluation.per_defect.missed.of, evaluation.per_defect.false_detections.count) == (1, 0)
    assert "1 fail, 2 pass" in evaluation.as_text()


@pytest.mark.parametrize("guard", [{}, {"fail": True}])
def test_the_guard_is_counted_apart(guard):
    spec, rules, odd = make_spec(guard=0.5), parse_rules({"guard": guard}, ""), [block(UNKNOWN, x=30, score=0.9)]
    observations = [
        observed(spec, truth, found, unknown=unknown, rules=rules)
        for truth, found, unknown in (([block()], [], odd), ([block()], [block()], odd), ([], [], odd), ([], [], []))
    ]
    evaluation = summarise(observations, spec, rules)
    figures, counts = evaluation.as_json(), sweep(evaluation.outcomes)
    assert [(each["count"], each["of"]) for each in figures["guard"].values()] == [(1, 2), (1, 2)]
    assert (figures["escapes"], figures["stopped"], figures["overkill"]) == (0, 1, len(guard))
    assert set(counts["defective"]["pass"]) == {0} and counts["clean"]["fail"][counts["start"]] == len(guard)
    assert "guard alone accounts for 1" in evaluation.conclusion.steps[0]
    assert summarise(scored(SPEC, [0.9], []), SPEC).as_json()["guard"] is None


def test_a_model_of_good_parts_is_scored_by_its_verdicts():
    found = [block(UNKNOWN, score=0.9)]
    observations = [observed(ANOMALY, [block("cut")], found), observed(ANOMALY, [block("fold")]), observed(ANOMALY)]
    evaluation = summarise(observations, ANOMALY)
    figures = evaluation.as_json()
    assert evaluation.quality == quality(observations, ANOMALY) == ("image AUROC", 0.75)
    assert {name: own["escapes"]["count"] for name, own in figures["per_class"].items()} == {"cut": 0, "fold": 1}
    assert figures["accuracy"] is figures["confusion"] is None and "miou" not in figures
    assert not any(word in evaluation.as_text() for word in ("accuracy", "Truth", "does not know", "never taught"))


def test_good_parts_alone_leave_escapes_not_measured():
    observations = scored(ANOMALY, [], [0.9] + [0.1] * 99, UNKNOWN)
    evaluation = summarise(observations, ANOMALY)
    figures = json.loads(json.dumps(evaluation.as_json(), allow_nan=False))
    assert figures["escapes"] is figures["quality"]["value"] is None
    assert quality(observations, ANOMALY) == ("right verdicts", selection_score(observations, ANOMALY))
    assert selection_score(observations, ANOMALY) == 0.99
    assert [each.status for each in evaluation.conclusion.limits] == ["not measured", "met"]
    assert evaluation.conclusion.fitness == "not yet shown" and evaluation.conclusion.promising
    assert "at least 72 defective images" in evaluation.conclusion.steps[0]


@pytest.mark.parametrize(
    ("bad", "good", "fitness", "step"),
    [
        ([0.9] * 72, [0.1] * 36, "fit", None),
        ([0.9] * 71, [0.1] * 35, "not yet shown", "at least 72 defective and 36 good images"),
        ([0.9] * 50 + [0.4] * 30, [0.1] * 80, "not fit", "calibrate MODEL DATA --max-escape 5%"),
        ([0.9] * 80, [0.1] * 50 + [0.6] * 30, "not fit", "calibrate MODEL DATA --max-overkill 10%"),
        ([0.9] * 50 + [0.2] * 30, [0.1] * 40 + [0.3] * 40, "not fit", "stops 40 of 80 good images. Train with a str"),
        ([0.9] * 50 + [None] * 30, [0.1] * 80, "not fit", "nothing is found in 30"),
        ([0.9] * 9 + [0.4], [0.1] * 10, "not yet shown", "another threshold"),
    ],
)
def test_the_ending_follows_the_evidence(bad, good, fitness, step):
    evaluation = summarise(scored(SPEC, bad, good), SPEC)
    conclusion = evaluation.conclusion
    assert conclusion.fitness == evaluation.as_json()["conclusion"]["fitness"] == fitness
    assert step in conclusion.steps[0] if step else not conclusion.steps
    assert evaluation.as_text().endswith(conclusion.as_text()) and "assumed limit of 5%" in conclusion.as_text()
    assert not evaluation.notes


def test_stated_limits_come_before_calibrated_ones_and_those_before_assumed_ones():
    spec = make_spec(thresholds=Thresholds({"pit": 0.5, "scratch": 0.5}, max_escape=0.01, max_overkill=0.2))
    observations = scored(spec, [0.9] * 80, [0.1] * 80)
    calibrated = summarise(observations, spec).conclusion
    assert [(each.limit, each.assumed) for each in calibrated.limits] == [(0.01, False), (0.2, False), (0.3, True)]
    assert calibrated.fitness == "not yet shown" and "368 defective images" in calibrated.steps[0]
    stated = summarise(observations, spec, stated=Stated(0.05, None, 0.2)).conclusion
    assert stated.summary == "Fit for the stated limits." and "assumed" not in stated.as_text()
    assert "No number of images" in summarise(observations, spec, stated=Stated(0.0)).conclusion.steps[0]
    with pytest.raises(TfdefectError, match="max_stopped must be"):
        Stated(max_stopped=5)


def test_a_doubt_is_never_fit():
    sound = scored(SPEC, [0.9] * 72, [0.1] * 72)
    assert summarise(sound + scored(SPEC, [0.9], [], error=True), SPEC).conclusion.fitness == "not yet shown"
    assert summarise(sound, SPEC, unreadable=["torn"]).conclusion.steps[0].startswith("Mend what kept 1 image")
    dark = summarise(sound + scored(SPEC, [], [0.1] * 40, doubts=["dark"]), SPEC).conclusion
    assert dark.fitness == "not fit" and len(dark.steps) == 1 and "camera check accounts for 40" in dark.steps[0]
    seen = make_spec(seen=Seen(tuned=["a.png"]))
    assert "optimistic" in summarise(sound, seen).conclusion.summary
    assert summarise(scored(seen, [0.1] * 20, [0.1]), seen).conclusion.fitness == "not fit"


def test_the_steps_name_a_failed_training_a_strange_kind_and_a_rare_class():
    assert "mAP50 is 0.000" in summarise(scored(SPEC, [None] * 9, []), make_spec("detect")).conclusion.steps[0]
    sound = scored(SPEC, [0.9] * 40, [0.1] * 40)
    assert "never taught (rust)" in summarise(sound + scored(SPEC, [None] * 9, [], "rust"), SPEC).conclusion.steps[0]
    rare = scored(SPEC, [None] * 9, [], "scratch")
    steps = summarise(sound + rare, SPEC, trained_on=[replace(rare[0].sample, digest="other")] * 3).conclusion.steps
    assert "examples of scratch: it is in 9 of 9 escapes, and it was trained on only 3" in steps[1]


def test_a_model_of_good_parts_is_told_to_collect_rejects():
    steps = summarise([observed(ANOMALY)] * 40, ANOMALY).conclusion.steps
    assert "72 defective" in steps[0] and "train LABELLED --from RUN" in steps[1]


def test_a_rate_on_seen_images_is_not_called_within_its_limit():
    observations = scored(SPEC, [0.9] * 3, [0.1] * 3)
    spec = make_spec(seen=Seen(tuned=[each.sample.digest for each in observations]))
    text = summarise(observations, spec).conclusion.as_text()
    assert "cannot show the assumed limit" in text and "within" not in text
