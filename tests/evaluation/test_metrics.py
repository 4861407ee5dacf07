import json

import numpy as np
import pytest
from evaluation_helpers import SIDE, block, make_spec, observed, random_blob, random_observations, scored
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.stats import binomtest, mannwhitneyu

from tfdefect.artifacts.description import Seen, Thresholds
from tfdefect.core.defects import Defect, class_map
from tfdefect.evaluation import quality, selection_score, summarise
from tfdefect.evaluation.metrics.average_precision import average_precision
from tfdefect.evaluation.metrics.confusion import pixel_confusion
from tfdefect.evaluation.metrics.rates import exact_interval, images_needed
from tfdefect.evaluation.metrics.scores import image_auroc


def coco_of(spec, defects_by_image):
    annotations = []
    for image, defects in enumerate(defects_by_image):
        for defect in defects:
            mask = defect.mask
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image,
                    "category_id": spec.classes.index(defect.label),
                    "bbox": [mask.x, mask.y, mask.width, mask.height],
                    "segmentation": rle.encode(np.asfortranarray(class_map([defect], [defect.label], SIDE, SIDE))),
                    "area": mask.area,
                    "iscrowd": 0,
                    "score": defect.score,
                }
            )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image, "width": SIDE, "height": SIDE} for image in range(len(defects_by_image))],
        "categories": [{"id": index} for index in range(len(spec.classes))],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("shape", "kind"), [("box", "bbox"), ("mask", "segm")])
def test_average_precision_equals_plain_pycocotools(seed, shape, kind):
    spec = make_spec("instances")
    observations = random_observations(spec, seed)
    truth = coco_of(spec, [each.sample.defects for each in observations])
    reference = COCOeval(truth, coco_of(spec, [each.candidates for each in observations]), kind)
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    ours = average_precision(observations, shape)
    assert 0.1 < ours.map50 < 0.9
    assert [ours.curves.mean(), ours.map50] == pytest.approx(reference.stats[:2])


@pytest.mark.parametrize("seed", range(3))
def test_pixel_confusion_equals_that_of_whole_maps(seed):
    spec, ignore = make_spec(), random_blob(np.random.default_rng(seed), "").mask
    observations, expected = random_observations(spec, seed, ignore=ignore), np.zeros((3, 4), int)
    kept = class_map([Defect("", mask=ignore)], [""], SIDE, SIDE) == 0
    for each in observations:
        maps = (
            class_map(side, spec.classes, SIDE, SIDE)[kept] for side in (each.sample.defects, each.candidates[::-1])
        )
        np.add.at(expected, tuple(maps), 1)
    assert (pixel_confusion(observations, spec).counts == expected).all()


def test_pixel_figures_by_hand():
    spec = make_spec()
    figures = summarise([observed(spec, [block(x=0)], [block(x=4, score=0.1)])], spec).as_json()
    assert figures["miou"] == pytest.approx((32 / 96 + 4000 / 4064) / 2)
    assert (figures["pixel_precision"], figures["pixel_recall"], figures["escapes"]) == (0.5, 0.5, 1)
    assert figures["pixel_accuracy"] == 1 - 64 / 4096
    assert figures["per_class"]["scratch"]["iou"] is None


def test_auroc_counts_ties_as_half():
    bad, good = np.random.default_rng(0).integers(1, 6, (2, 20)) / 5
    assert image_auroc(scored(make_spec(), bad, good)) == pytest.approx(mannwhitneyu(bad, good).statistic / 400)


@pytest.mark.parametrize(("count", "total"), [(0, 20), (3, 21), (7, 7), (1, 1000)])
def test_intervals_are_exact(count, total):
    assert exact_interval(count, total) == pytest.approx(tuple(binomtest(count, total).proportion_ci()))


def test_images_needed_is_the_least_that_shows_the_target():
    assert exact_interval(0, images_needed(0.01))[1] <= 0.01 < exact_interval(0, images_needed(0.01) - 1)[1]


def test_reviews_and_errors_are_counted_apart():
    spec = make_spec(thresholds=Thresholds({"pit": 0.6, "scratch": 0.6}, {"pit": 0.3}))
    observations = scored(spec, [0.9, 0.9, 0.4, 0.1], [0.7, 0.4, None]) + scored(spec, [0.9], [None], error=True)
    figures = summarise(observations, spec).as_json()
    assert figures["verdicts"]["defective"] == {"fail": 2, "review": 1, "pass": 1, "error": 1}
    assert (figures["escapes"], figures["escape_of"], figures["overkill"], figures["overkill_of"]) == (1, 4, 1, 3)
    assert (figures["review"], figures["errors"]) == (2, 2)
    assert figures["escape_interval"] == list(exact_interval(1, 4))
    assert figures["per_class"]["pit"]["overkill"]["count"] == 1
    assert figures["per_class"]["scratch"]["overkill"]["count"] == 0
    assert figures["per_defect"]["missed"]["count"] == figures["per_defect"]["false_detections"]["count"] == 1
    assert any("escapes would be 60.0% and overkill would be 75.0%" in note for note in figures["notes"])


@pytest.mark.parametrize("task", ["classify", "segment", "detect", "instances"])
def test_errors_are_never_right(task):
    spec = make_spec(task)
    observations = scored(spec, [0.9] * 3, [None] * 3, error=True)
    evaluation = summarise(observations, spec)
    figures = json.loads(json.dumps(evaluation.as_json(), allow_nan=False))
    assert figures["escapes"] is figures["escape_rate"] is figures["overkill"] is None
    assert figures["accuracy"] == figures["image_auroc"] == figures["quality"]["value"] == 0
    assert selection_score(observations, spec) <= 0
    assert "not measured" in evaluation.as_text()


@pytest.mark.parametrize(("task", "name"), [("segment", "mIoU"), ("detect", "mAP50"), ("instances", "mask mAP50")])
def test_quality_ignores_thresholds_and_agrees_with_the_summary(task, name):
    spec, strict = make_spec(task), make_spec(task, fail=0.99)
    observations = random_observations(spec, 1)
    assert quality(observations, spec) == (name, pytest.approx(summarise(observations, spec).quality[1]))
    assert quality(observations, spec) == quality(random_observations(strict, 1), strict)


def test_a_rejected_image_can_still_have_a_missed_defect():
    spec = make_spec("detect")
    found = [block(score=0.9), block(x=40, y=40, score=0.8), block(x=20, score=0.2)]
    figures = summarise([observed(spec, [block(), block(x=20)], found)], spec).as_json()
    assert figures["escapes"] == 0
    assert [figures["per_defect"][key]["rate"] for key in ("missed", "false_detections")] == [0.5, 0.5]
    assert figures["overkill"] is None
    assert any("overkill is unknown" in note for note in figures["notes"])


def test_classifier_figures_and_tie_break():
    spec = make_spec("classify")

    def answers(sure):
        return [
            observed(spec, [Defect("pit")], scores={"pit": sure, "scratch": 0.05}),
            observed(spec, [Defect("scratch")], scores={"pit": 0.6, "scratch": 0.3}),
            observed(spec, [], scores={"pit": 0.1, "scratch": 0.1}),
        ]

    figures = summarise(answers(0.9), spec).as_json()
    assert figures["confusion"]["counts"] == [[1, 0, 0, 0], [0, 1, 0, 0], [0, 1, 0, 0]]
    assert (figures["per_class"]["pit"]["precision"], figures["per_class"]["pit"]["recall"]) == (0.5, 1)
    assert quality(answers(0.9), spec) == ("accuracy", pytest.approx(2 / 3))
    assert 0 < selection_score(answers(0.9), spec) - selection_score(answers(0.6), spec) < 0.01


def test_poorer_labels_and_unknown_classes():
    spec = make_spec("instances")
    observations = [observed(spec, [Defect("pit")], [block()]), observed(spec, [Defect("rust")]), observed(spec)]
    evaluation = summarise(observations, spec)
    assert evaluation.quality == quality(observations, spec) == ("accuracy", pytest.approx(2 / 3))
    assert evaluation.verdicts.escapes.count == evaluation.as_json()["per_class"]["rust"]["escapes"]["count"] == 1
    assert "does not know rust" in evaluation.as_text()
    assert not {"miou", "map50"} & set(evaluation.as_json())


def test_seen_images_get_no_interval():
    spec = make_spec(seen=Seen(tuned=["a.png"]))
    evaluation = summarise(scored(spec, [0.9], [0.1]), spec)
    assert evaluation.as_json()["optimistic"]
    assert '"interval": [' not in json.dumps(evaluation.as_json())
    assert evaluation.as_json()["escape_interval"] is None
    assert "95%" not in evaluation.as_text()


def test_names_cannot_steer_the_terminal():
    spec = make_spec()
    assert "\x1b" not in summarise([observed(spec, [block("\x1b[2J划痕")])], spec).as_text()
