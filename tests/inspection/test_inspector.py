import pickle

import cv2
import numpy as np
import pytest
from inspection_fakes import NETWORKS, Fake, classify, gate, make_inspector, make_spec, picture, segment

from tfdefect.artifacts.description import Input, Thresholds
from tfdefect.core.defects import class_map
from tfdefect.core.images import write_image
from tfdefect.inspection import Inspector, Rules, frames
from tfdefect.inspection.rules.rule_file import ClassRule

TILED = {"tiled": True, "overlap": 16}
CLASSES = ["a", "b", "c"]


def blobs(random, shape):
    logits = cv2.GaussianBlur(random.normal(size=(*shape, 4)), (0, 0), 1.2) * 12
    logits[:, :, 0] += random.uniform(2, 9)
    return np.float32(np.exp(logits) / np.exp(logits).sum(2, keepdims=True))


def assert_regions(findings, probabilities):
    """The defects are the connected regions of the likeliest class, but for ties in rounding."""
    painted = class_map(findings.defects, CLASSES, findings.height, findings.width)
    second, first = np.moveaxis(np.sort(probabilities, 2)[:, :, -2:], 2, 0)
    assert np.array_equal(painted[first - second > 1e-4], probabilities.argmax(2)[first - second > 1e-4])
    solid = [defect for defect in findings.defects if defect.mask.area]
    assert len(solid) == sum(cv2.connectedComponents(np.uint8(painted == index))[0] - 1 for index in (1, 2, 3))
    for defect in solid:
        peak = probabilities[defect.mask.window][defect.mask.pixels][:, CLASSES.index(defect.label) + 1].max()
        assert defect.score == pytest.approx(peak, abs=1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_regions_equal_those_of_the_whole_map_upsampled(seed):
    random = np.random.default_rng(seed)
    grid, (height, width) = blobs(random, random.integers(4, 40, 2)), random.integers(5, 200, 2)
    inspector = Inspector(make_spec(classes=CLASSES), Fake(inspect=lambda _: {"probabilities": grid}))
    assert_regions(inspector.find(picture(size=(height, width))), cv2.resize(grid, (width, height)))


@pytest.mark.parametrize("seed", range(30))
def test_overlaps_average_the_segmented_tiles(seed):
    random = np.random.default_rng(seed)
    (height, width), overlap = random.integers(10, 130, 2), int(random.choice([0, 5, 16, 22]))
    total, count = np.zeros((height + 32, width + 32, 4)), np.zeros((height + 32, width + 32, 1))
    outputs = []
    for y in frames.tile_origins(height, 32, overlap):
        for x in frames.tile_origins(width, 32, overlap):
            outputs.append({"probabilities": blobs(random, (8, 16)), "defective": [random.random() < 0.7]})
            if outputs[-1]["defective"][0]:
                total[y : y + 32, x : x + 32] += cv2.resize(outputs[-1]["probabilities"], (32, 32))
                count[y : y + 32, x : x + 32] += 1
    total[count[:, :, 0] == 0, 0] = 1
    spec = make_spec(classes=CLASSES, size=(32, 32), input={"tiled": True, "overlap": overlap}, gate=0.5)
    findings = Inspector(spec, Fake(batch=3, inspect=lambda _: outputs.pop(0))).find(picture(size=(height, width)))
    assert_regions(findings, (total / np.maximum(count, 1))[:height, :width])


@pytest.mark.parametrize("task", ["segment", "detect", "instances"])
@pytest.mark.parametrize("overlap", [0, 16, 40])
def test_a_scratch_across_many_tiles_comes_out_once(task, overlap):
    marks = [(30, 47, 2030, 49), (100, 70, 190, 150), (500, 90, 504, 94)]
    inspector = make_inspector(task, workers=2, input={"tiled": True, "overlap": overlap})
    defects = sorted(inspector.inspect(picture(*marks, size=(160, 2100))).defects, key=lambda defect: defect.box)
    assert [defect.box for defect in defects] == marks
    if task != "detect":
        assert [defect.mask.area for defect in defects] == [4000, 7200, 16]


def test_a_slanting_scratch_is_one_box():
    pixels = cv2.line(picture(size=(300, 500)), (10, 20), (480, 270), 255, 2)
    (defect,) = make_inspector("detect", input=TILED).inspect(pixels).defects
    assert defect.box == pytest.approx((10, 20, 480, 270), abs=3)


@pytest.mark.parametrize("task", NETWORKS)
@pytest.mark.parametrize("input", [{}, TILED])
@pytest.mark.parametrize("size", [(8, 8), (20, 30), (128, 192)])
def test_any_size(task, input, size):
    inspector = make_inspector(task, input=input)
    assert inspector.inspect(picture(size=size)).verdict == "pass"
    result = inspector.inspect(picture((0, 0, 12, 12), size=size))
    assert result.verdict == "fail"
    if task != "classify":
        assert [d.box for d in result.defects] == [pytest.approx((0, 0, min(12, size[1]), min(12, size[0])), abs=1)]


def test_instance_masks_can_be_pickled():
    (defect,) = make_inspector("instances").find(picture((5, 5, 15, 25))).defects
    assert pickle.loads(pickle.dumps(defect)).mask.area == 200


def test_a_cascade_skips_clean_tiles_and_still_grades_them():
    backend = Fake(gate=gate, inspect=segment)
    inspector = Inspector(make_spec(input=TILED, gate=0.3), backend)
    dim, dimmer = (inspector.find(picture((5, 5, 9, 9, level), size=(200, 200))) for level in (60, 30))
    assert dim.defects == () and dim.score > dimmer.score > 0
    assert {stage for stage, _ in backend.calls} == {"gate"}
    found = inspector.find(picture((5, 5, 9, 9, 204), size=(200, 200)))
    assert backend.calls.count(("inspect", 1)) == 1
    assert found.score == pytest.approx(0.8 * 0.8)


@pytest.mark.parametrize("input", [{}, TILED])
def test_a_peak_that_wins_no_pixel_is_a_weak_candidate(input):
    pixels = picture((20, 30, 21, 31, 102))
    result = make_inspector(threshold=0.3, input=input).inspect(pixels)
    (defect,) = result.defects
    assert (result.verdict, defect.mask.area, defect.box) == ("fail", 0, (18, 28, 23, 33))
    assert defect.score == pytest.approx(0.4)
    rules = Rules(classes={"scratch": ClassRule(max_length_px=50)})
    assert make_inspector(threshold=0.3, input=input, rules=rules).inspect(pixels).verdict == "review"
    assert make_inspector(input=input).find(picture((1, 1, 2, 2, 2))).score == pytest.approx(2 / 255)


def test_classifier_scores():
    def inspect(scores, rules=None, **settings):
        spec = make_spec("classify", ["a", "b"], **settings)
        return Inspector(spec, Fake(inspect=lambda _: {"scores": scores}), rules).inspect(picture()).as_json()

    ignore_b = Rules(classes={"b": ClassRule(ignore=True)})
    line = inspect([0.25, 0.5])
    assert (line["verdict"], line["label"], line["defects"]) == (
        "fail",
        "b",
        [{"label": "b", "score": 0.75, "effect": "fail"}, {"label": "a", "score": 0.5, "effect": "fail"}],
    )
    assert line["class_scores"] == {"a": 0.25, "b": 0.5}
    assert inspect([0.1, 0.2])["label"] is None
    line = inspect([0.4, 0.6], knows_clean=False, threshold=0.9)
    assert (line["verdict"], line["score"], line["defects"][0]["score"]) == ("review", 1, 0.6)
    assert inspect([0.4, 0.6], ignore_b, knows_clean=False, threshold=0)["verdict"] == "fail"
    assert inspect([0.01, 0.99], ignore_b, knows_clean=False, threshold=0)["verdict"] == "pass"
    assert inspect([0.49, 0.51], ignore_b)["reasons"] == ["a score 0.98 >= 0.5"]
    assert inspect([0.02, 0.97], ignore_b)["verdict"] == "pass"
    assert inspect([0.29, 0.3], thresholds=Thresholds({"a": 0.1, "b": 0.7}))["reasons"] == ["a score 0.58 >= 0.1"]


def test_the_worst_tile_decides_and_an_ignored_one_hides_nothing():
    def two_classes(image):
        level = classify(image)["scores"][0]
        return {"scores": [level, 0] if level > 0.9 else [0, level], "heat": classify(image)["heat"].repeat(2, 2)}

    spec, backend = make_spec("classify", ["a", "b"], input=TILED), Fake(inspect=two_classes)
    pixels = picture((0, 0, 20, 20), (280, 100, 300, 120, 200), size=(120, 300))
    findings = Inspector(spec, backend).find(pixels)
    assert (findings.defects[0].label, findings.score) == ("a", 1)
    assert findings.heat[5, 3] > 0.9 > 0.1 > findings.heat[60, 60]
    result = Inspector(spec, backend, Rules(classes={"a": ClassRule(ignore=True)})).inspect(pixels)
    assert (result.verdict, result.defects[0].label) == ("fail", "b")


@pytest.mark.parametrize("task", NETWORKS)
@pytest.mark.parametrize("input", [{}, TILED])
@pytest.mark.parametrize("fault", [lambda values: values * np.nan, lambda values: values - np.inf, lambda _: 1 / 0])
def test_a_faulty_network_gives_error(task, input, fault):
    backend = Fake(inspect=lambda image: {name: fault(np.array(v)) for name, v in NETWORKS[task](image).items()})
    result = Inspector(make_spec(task, input=input), backend).inspect(picture())
    assert (result.verdict, result.findings) == ("error", None)
    assert "network" in result.reasons[0]


def test_a_far_larger_image_is_refused():
    inspector = make_inspector(input={"largest": (100, 100)})
    assert inspector.inspect(picture(size=(110, 110))).verdict == "pass"
    result = inspector.inspect(picture(size=(100, 1000)))
    assert result.verdict == "error" and "1000×100" in result.reasons[0]


@pytest.mark.parametrize(("bits", "pixels"), [(8, np.uint16(9)), (12, np.uint8(0)), (12, np.uint16(60000))])
def test_another_depth_never_passes(bits, pixels):
    backend = Fake(inspect=lambda image: segment(image * 0))
    result = Inspector(make_spec(input={"bits": bits}), backend).inspect(np.full((64, 64), pixels))
    assert result.verdict == "review" and "depth" in result.reasons[0]


@pytest.mark.parametrize("pixels", [np.zeros((8, 8)), np.zeros((0, 8), np.uint8), np.zeros((1, 8, 8, 3), np.uint8)])
def test_arrays_that_are_not_images(pixels):
    assert make_inspector().inspect(pixels).verdict == "error"


@pytest.mark.parametrize(("batch", "workers", "input"), [(1, 1, {}), (4, 1, {}), (1, 2, {}), (3, 2, {}), (2, 2, TILED)])
def test_a_batch_keeps_its_order_and_outlives_bad_images(tmp_path, batch, workers, input):
    paths = [tmp_path / f"{index}.png" for index in range(12)]
    for index, path in enumerate(paths):
        write_image(path, picture((5, 5, 9, 9, [0, 255, 7, 0][index % 4])))
        if index % 4 == 3:
            path.write_bytes(path.read_bytes()[:60])
    backend = Fake(batch, workers, inspect=lambda image: segment(image * np.nan if image.max() == 7 else image))
    results = list(Inspector(make_spec(input=input), backend).inspect_all(paths))
    assert [result.image for result in results] == list(map(str, paths))
    assert [result.verdict for result in results] == ["pass", "fail", "error", "error"] * 3


@pytest.mark.parametrize("length", [64, 90, 97, 127, 128, 191, 200, 333, 640])
def test_shrinking_keeps_every_thin_line(length):
    lines = np.eye(length, dtype=np.uint8)[:, :, None] * 255
    kept = np.array([frames.stretch(line[None], 1, 64).sum() for line in lines]) / (255 * 64 / length)
    assert kept.min() > 0.65 and kept.max() < 1.55


def test_conform():
    assert frames.conform(np.full((2, 2, 1), 255, np.uint8), Input(8, 8, 3, 12)).tolist() == [[[4095] * 3] * 2] * 2
    assert frames.conform(np.full((2, 2, 3), 4095, np.uint16), Input(8, 8, 1)).tolist() == [[[255]] * 2] * 2
    assert frames.fit(np.full((30, 20, 3), 900, np.uint16), Input(8, 9, 1, 12)).tolist() == [[[900]] * 9] * 8
