import cv2
import numpy as np
import pytest

from tfdefect.artifacts.description import Input, Spec, Thresholds
from tfdefect.inspection.rules.judge import Judge
from tfdefect.inspection.rules.rule_file import parse_rules
from tfdefect.tasks import TASKS
from tfdefect.tasks.outputs import Tile

WHOLE = 0, 0, 64, 64
LEFT = [[[0, 0], [32, 0], [32, 64], [0, 64]]]


def judged(task, tiles, threshold=0.5, labels=("pit",), width=64, min_score=None, **rules):
    thresholds = Thresholds(dict.fromkeys(labels, threshold))
    spec = Spec(network="fake", task=task, classes=list(labels), input=Input(64, 64, 1), thresholds=thresholds)
    judge = Judge(spec, parse_rules(rules, "rules"))
    tiles = [Tile(WHOLE, WHOLE, tiles)] if isinstance(tiles, dict) else tiles
    return judge(TASKS[task].decode(tiles, spec, width, 64, judge.review), "", min_score)


def judged_by(rule, *arguments, **settings):
    return judged(*arguments, classes={"pit": rule}, **settings)


def probabilities(*marks):
    plane = np.zeros((64, 64), np.float32)
    for left, top, right, bottom, value in marks:
        plane[top:bottom, left:right] = value
    return {"probabilities": np.dstack([1 - plane, plane])}


def detections(*rows, most=4, masks=None):
    table = np.zeros((most, 5), np.float32)
    table[: len(rows)] = rows
    outputs = {"boxes": table[:, :4], "scores": table[:, 4], "classes": np.zeros(most)}
    return outputs | {"masks": np.ones((most, 8, 8), np.float32) if masks is None else masks}


@pytest.mark.parametrize("task", ["classify", "segment", "detect", "instances"])
def test_skipped_tiles_give_no_defects_and_keep_their_order(task):
    dim, dimmer = (judged(task, {"defective": np.float32([score])}, 0, min_score=0) for score in (0.2, 0.1))
    assert (dim.verdict, dim.findings.defects) == ("pass", ())
    assert dim.findings.score > dimmer.findings.score > 0
    outputs = probabilities((5, 5, 9, 9, 0.9)) | detections((5, 5, 9, 9, 0.9), most=2)
    if task == "classify":
        outputs = {"scores": np.float32([0.9])}
    right = 64, 0, 128, 64
    tiles = [Tile(WHOLE, WHOLE, {"defective": np.float32([0.1])}), Tile(right, right, outputs)]
    assert judged(task, tiles, width=128).verdict == "fail"


@pytest.mark.parametrize("seed", range(20))
def test_a_likelier_class_never_lowers_the_score_of_another(seed):
    random, classes = np.random.default_rng(seed), ("a", "b", "c")
    before = random.dirichlet(np.ones(4))
    after = before[1:] + np.eye(3)[seed % 3] * before[0] * random.random()
    old, new = (judged("classify", {"scores": each}, labels=classes).findings for each in (before[1:], after))
    assert old.score == pytest.approx(1 - before[0])
    scores = {each.label: each.score for each in new.defects}
    assert len(old.defects) == 3 and all(scores[each.label] >= each.score for each in old.defects)


@pytest.mark.parametrize("weak", [(40, 30, 60, 32, 0.45), (20, 30, 60, 32, 0.45), (0, 0, 64, 64, 0.45)])
def test_a_weak_peak_counts_whatever_else_the_image_holds(weak):
    both = probabilities(weak, (5, 5, 15, 7, 0.85))
    assert judged("segment", probabilities(weak), 0.3, regions={"ignore": LEFT}).verdict == "fail"
    assert judged("segment", both, 0.3, regions={"ignore": LEFT}).verdict == "fail"
    if weak[0]:
        assert judged("segment", both, 0.3).effects == ("fail", "fail")


def test_a_weak_peak_beside_a_tolerated_defect_is_judged():
    both = probabilities((40, 30, 60, 32, 0.45), (5, 5, 15, 7, 0.85))
    assert judged_by({"max_length_px": 50}, "segment", both, 0.3).effects == ("tolerated", "review")
    assert judged_by({"max_count": 1}, "segment", both, 0.3).reasons == ("pit count 2 > 1",)


def test_the_slopes_of_a_region_are_no_weak_peaks():
    plane = cv2.GaussianBlur(probabilities((20, 20, 40, 40, 1))["probabilities"], (0, 0), 5)
    assert len(judged("segment", {"probabilities": plane}, 0.05).defects) == 1


def test_a_weak_scratch_across_tiles_is_one_defect():
    tiles = [
        Tile(WHOLE, (0, 0, 48, 64), probabilities((30, 10, 64, 12, 0.4))),
        Tile((48, 0, 112, 64), (48, 0, 112, 64), probabilities((0, 10, 40, 12, 0.4))),
    ]
    (defect,) = judged("segment", tiles, 0.3, width=112).defects
    assert defect.box == pytest.approx((30, 10, 88, 12), abs=2)


@pytest.mark.parametrize("task", ["detect", "instances"])
def test_a_full_output_is_a_doubt_where_more_could_matter(task):
    def rows(last):
        return [(x, 5, x + 4, 9, score) for x, score in zip((0, 8, 16, 24), (0.9, 0.9, 0.9, last), strict=True)]

    assert judged_by({"max_count": 4}, task, detections(*rows(0.6))).verdict == "review"
    assert judged(task, detections(*rows(0.6)), regions={"ignore": LEFT}).verdict == "review"
    assert judged(task, detections(*rows(0.6))).verdict == "fail"
    assert judged_by({"max_count": 4}, task, detections(*rows(0.4))).verdict == "pass"
    assert judged_by({"max_count": 4}, task, detections(*rows(0.6), most=5)).verdict == "pass"


def test_nested_instances_are_one_defect():
    nested = detections((10, 10, 16, 16, 0.9), (8, 8, 22, 22, 0.8), (11, 11, 14, 14, 0.7))
    result = judged_by({"max_count": 1}, "instances", nested)
    assert (result.verdict, [each.score for each in result.defects]) == ("pass", [pytest.approx(0.9)])
    assert len(result.findings.defects) == 3
    result = judged_by({"max_area_px": 100}, "instances", nested)
    assert (result.verdict, [each.mask.area for each in result.defects]) == ("fail", [196])


def test_instances_that_only_share_a_box_stay_apart():
    masks = np.ones((4, 8, 8), np.float32)
    masks[0] = np.eye(8)
    apart = detections((0, 0, 60, 60, 0.9), (45, 2, 50, 7, 0.8), masks=masks)
    assert judged_by({"max_count": 1}, "instances", apart).verdict == "fail"
    under_one = detections((10, 10, 16, 16, 0.9), (20, 10, 26, 16, 0.8), (8, 8, 30, 20, 0.7))
    assert judged_by({"max_count": 1}, "instances", under_one).reasons == ("pit count 2 > 1",)
