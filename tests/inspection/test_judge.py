"""The guard, each defect's effect, and properties that hold for any findings, thresholds and rules."""

from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
from inspection_fakes import make_spec

from tfdefect.artifacts.description import Thresholds
from tfdefect.core.defects import UNKNOWN, Defect, Mask
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.sample import Sample
from tfdefect.evaluation.calibration.strengths import image_rows, per_class
from tfdefect.evaluation.observation import Observation
from tfdefect.inspection.rules.judge import Judge
from tfdefect.inspection.rules.rule_file import parse_rules
from tfdefect.tasks.findings import Findings

LEFT = [[[0, 0], [32, 0], [32, 64], [0, 64]]]
CLASSES = ["pit", UNKNOWN]
RANK = {"pass": 0, "review": 1, "fail": 2}


def mark(label, score, x=4, side=8, instance=None):
    mask = Mask.of(np.ones((side, side), bool), x, 4)
    return Defect(label, (x, 4, x + max(side, 1), 4 + max(side, 1)), mask, score, instance)


def findings(defects=(), unknown=(), cut_off=0.0):
    defects, unknown = (tuple(sorted(each, key=lambda defect: -defect.score)) for each in (defects, unknown))
    return Findings(64, 64, 0.5, defects, unknown=unknown, cut_off=cut_off)


def judged(defects=(), unknown=(), guard_score=0.6, min_score=None, **rules):
    judge = Judge(make_spec(classes=CLASSES, guard=guard_score), parse_rules(rules, "rules"))
    return judge(findings(defects, unknown), "", min_score)


@pytest.mark.parametrize(
    ("rules", "verdict", "effects"),
    [
        ({}, "review", ("review",)),
        ({"guard": {"fail": True}}, "fail", ("fail",)),
        ({"guard": {"ignore": True}}, "pass", ()),
        ({"guard": {"min_score": 0.8}}, "pass", ()),
        ({"guard": {"max_area_px": 64}}, "pass", ("tolerated",)),
        ({"guard": {"max_area_px": 63}}, "review", ("review",)),
        ({"guard": {"max_area_px": 63, "fail": True}}, "fail", ("fail",)),
        ({"guard": {"max_count": 1}}, "pass", ("tolerated",)),
        ({"regions": {"ignore": LEFT}}, "pass", ()),
        ({"classes": {UNKNOWN: {"ignore": True}}}, "review", ("review",)),
    ],
)
def test_the_guard_follows_its_rules(rules, verdict, effects):
    result = judged([], [mark(UNKNOWN, 0.7), mark(UNKNOWN, 0.5, 40)], **rules)
    assert (result.verdict, result.effects, result.guard_only) == (verdict, effects, verdict != "pass")
    assert all(reason.startswith(UNKNOWN) for reason in result.reasons) and bool(result.reasons) == result.guard_only
    line = result.as_json()
    assert [(each["effect"], each["guard"]) for each in line["defects"]] == [(effect, True) for effect in effects]
    assert line.get("guard_only", False) == result.guard_only


def test_a_known_defect_still_fails_and_hides_the_region_on_it():
    own, on_it, apart = mark(UNKNOWN, 0.9), mark(UNKNOWN, 0.8, side=20), mark(UNKNOWN, 0.7, 40)
    result = judged([own], [on_it, apart])
    assert (result.verdict, result.known, result.unknown, result.guard_only) == ("fail", (own,), (apart,), False)
    assert judged([own], guard={"ignore": True}).verdict == "fail"


def test_the_hash_covers_the_guard():
    hashes = {judged(guard_score=score).inspector for score in (None, 0.6, 0.7)}
    assert len(hashes | {judged(guard={"fail": True}).inspector}) == 4


def test_rules_for_a_guard_that_is_not_there():
    with pytest.raises(TfdefectError, match="no guard"):
        judged(guard_score=None, guard={"fail": True})
    with pytest.raises(TfdefectError, match=r"under \[guard\]"):
        Judge(make_spec(guard=0.5), parse_rules({"classes": {UNKNOWN: {"ignore": True}}}, "rules"))


def test_each_defect_has_its_effect():
    defects = [mark("pit", 0.9), mark("pit", 0.8, 20, 3), mark("pit", 0.7, 30, 0), mark("pit", 0.2, 40)]
    rules = {"classes": {"pit": {"max_area_px": 20}}, "min_score": 0.1}
    assert judged(defects, **rules).effects == ("fail", "tolerated", "review", "weak")
    assert judged(defects[1::2], **rules).as_text().strip() == "tolerated: 1 pit; weak: 1 pit"


def random_case(seed):
    random = np.random.default_rng(seed)

    def score():
        return int(random.integers(1, 11)) / 10

    def defect(label=None):
        x, side, instance = int(random.integers(50)), int(random.integers(9)), random.choice([None, None, 1, 2])
        found = mark(label or str(random.choice(CLASSES)), score(), x, side, instance)
        return replace(found, spot=int(random.integers(2)), rough=not side and random.random() < 0.5)

    def rule():
        limits = {"min_score": score(), "max_count": int(random.integers(3)), "max_area_px": 30, "max_width_px": 6}
        return (
            {"ignore": True} if random.random() < 0.15 else {k: v for k, v in limits.items() if random.random() < 0.3}
        )

    rules = {"classes": {label: rule() for label in CLASSES}, "guard": rule()}
    rules["guard"]["fail"] = bool(random.random() < 0.5) and "ignore" not in rules["guard"]
    if random.random() < 0.5:
        rules["regions"] = {str(random.choice(["inspect", "ignore"])): LEFT}
    thresholds = Thresholds({label: score() for label in CLASSES}, {label: score() for label in CLASSES[: seed % 3]})
    found = findings(
        [defect() for _ in range(random.integers(6))],
        [defect(UNKNOWN) for _ in range(random.integers(3))],
        score() * (random.random() < 0.2),
    )
    return make_spec(classes=CLASSES, thresholds=thresholds, guard=score()), parse_rules(rules, "rules"), found, defect


@pytest.mark.parametrize("first", range(0, 800, 200))
def test_more_evidence_or_a_lower_threshold_never_moves_a_verdict_towards_pass(first):
    seen = set()
    for seed in range(first, first + 200):
        spec, rules, found, defect = random_case(seed)
        known, unknown, cut_off = list(found.defects), list(found.unknown), found.cut_off

        def raised(defects, which=seed):
            return [replace(d, score=min(d.score + 0.3, 1)) if i == which % 4 else d for i, d in enumerate(defects)]

        def lowered(thresholds, which=CLASSES[seed % 2]):
            return {label: value / 2 if label == which else value for label, value in thresholds.items()}

        fail, review = spec.thresholds.fail, spec.thresholds.review
        changes = [
            (spec, findings([*known, defect()], unknown, cut_off)),
            (spec, findings(known, [*unknown, defect(UNKNOWN)], cut_off)),
            (spec, findings(raised(known), unknown, cut_off)),
            (spec, findings(known, raised(unknown), cut_off)),
            (msgspec.structs.replace(spec, thresholds=Thresholds(lowered(fail), review)), found),
            (msgspec.structs.replace(spec, thresholds=Thresholds(fail, lowered(review))), found),
            (msgspec.structs.replace(spec, guard=spec.guard / 2), found),
        ]
        result = Judge(spec, rules)(found, "", None)
        seen.add(result.verdict)
        assert all(RANK[Judge(s, rules)(f, "", None).verdict] >= RANK[result.verdict] for s, f in changes), seed
        assert Judge(spec, rules)(found, "", 0).verdict == result.verdict, seed
        assert ("fail" in result.effects) == (result.verdict == "fail"), seed
        assert bool(result.reasons) == (result.verdict != "pass"), seed
    assert seen == set(RANK)


def test_calibration_counts_what_predict_says():
    for seed in range(800):
        spec, rules, found, _ = random_case(seed)
        result = Judge(spec, rules)(replace(found, unknown=()), "", None)
        rows = image_rows([Observation(Sample(Path("a"), 64, 64, 1, 8, "a", "val", ()), result)], CLASSES, rules)
        fail, review = per_class(spec)
        counted = "fail" if (rows.scores >= fail).any() else "review" if (rows.held >= review).any() else "pass"
        assert counted == result.verdict, seed
