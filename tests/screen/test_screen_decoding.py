"""The host's side of the screen, on maps made by hand."""

import numpy as np
import pytest
from inspection.inspection_fakes import Fake, make_spec, picture

from tfdefect.core.defects import UNKNOWN
from tfdefect.core.images import write_image
from tfdefect.datasets import load_dataset
from tfdefect.inspection import Inspector
from tfdefect.inspection.rules.rule_file import parse_rules
from tfdefect.inspection.writers.labelme import LabelMe


def cells(image):
    """Each 8×8 cell's brightest pixel, from 0 to 1."""
    height, width = image.shape[:2]
    return image.reshape(height // 8, 8, width // 8, 8).max((1, 3))[:, :, None] / np.float32(255)


def anomaly(threshold=0.5, **input):
    spec = make_spec("anomaly", [UNKNOWN], threshold=threshold, input=input)
    return Inspector(spec, Fake(inspect=lambda image: {"novelty": cells(image)}))


def screened(task, found, novelty=0.0, rules=None):
    """The heads take brightness for evidence of a `pit`. The network gives `found`, whatever the image."""

    def gate(image):
        evidence = np.concatenate([cells(image), np.broadcast_to([0, 0.2, 0.8], (8, 8, 3))], 2)
        return {"defective": [image.max() / 255], "evidence": evidence, "novelty": np.zeros((8, 8, 1)) + novelty}

    spec = make_spec(task, ["scratch", "pit"], guard=0.5, evidence=True, gate=0.5)
    return Inspector(spec, Fake(gate=gate, inspect=lambda image: found), rules and parse_rules(rules, "rules"))


def boxes(*rows):
    rows = np.array([*rows, *[(0, 0, 0, 0, 0, 0)] * 4], float)
    return {"boxes": rows[:, :4], "scores": rows[:, 4], "classes": rows[:, 5]}


def scratch(left, top, right, bottom, sure=0.6):
    probabilities = np.zeros((64, 64, 3))
    probabilities[top:bottom, left:right, 1] = sure
    probabilities[:, :, 0] = 1 - probabilities[:, :, 1]
    return {"probabilities": probabilities}


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_the_verdict_and_the_regions_agree(seed, tiled):
    rng, size = np.random.default_rng(seed), (150, 333) if tiled else (64, 64)
    corners = rng.integers(np.subtract(size[::-1], 6), size=(rng.integers(1, 5), 2))
    marks = [(x, y, x + 6, y + 6, rng.integers(10, 255)) for x, y in corners]
    threshold, image = rng.uniform(0.05, 0.95), picture(*marks, size=size)
    result = anomaly(threshold, tiled=tiled, overlap=16 * tiled).inspect(image)
    assert result.findings.score == pytest.approx(image.max() / 255)
    assert (result.verdict == "fail") == bool(result.defects) == (image.max() / 255 >= threshold)
    assert all(each.label == UNKNOWN and each.mask.area and each.score >= threshold for each in result.defects)
    if result.defects:
        left, top, right, bottom = result.defects[0].box
        assert image[top:bottom, left:right].max() == image.max()


def test_the_heat_lies_on_the_defect_in_a_wide_image():
    result = anomaly(tiled=True, overlap=16).inspect(picture((3600, 20, 3610, 30), size=(64, 4000)))
    heat = result.findings.heat
    assert np.argwhere(heat == heat.max())[:, 1].mean() / heat.shape[1] == pytest.approx(0.9, abs=0.01)


def test_a_region_has_the_networks_shape_and_the_heads_score():
    (found,) = screened("segment", scratch(10, 18, 30, 21)).inspect(picture((16, 16, 24, 24, 230))).defects
    assert (found.label, found.mask.area, found.score) == ("scratch", 60, pytest.approx(230 / 255))


def test_evidence_that_the_network_misses_still_fails_with_a_region():
    image = picture((40, 40, 48, 48))
    result = screened("detect", boxes((0, 0, 9, 9, 0.99, 0))).inspect(image)
    assert result.verdict == "fail"
    assert [(each.label, each.box) for each in result.defects] == [("pit", (40, 40, 48, 48))]
    limited = screened("segment", scratch(0, 0, 0, 0), rules={"classes": {"pit": {"max_area_px": 1000}}})
    assert limited.inspect(image).verdict == "review", "it has no size"


def test_a_clean_part_never_reaches_the_network():
    inspector = screened("detect", boxes((0, 0, 9, 9, 0.99, 0)))
    assert inspector.inspect(picture((8, 8, 16, 16, 40))).verdict == "pass"
    assert inspector.backend.calls == [("gate", 1)]


def test_weak_boxes_on_a_peak_are_not_counted_as_defects():
    found = boxes((8, 8, 24, 24, 0.6, 1), (4, 4, 20, 30, 0.1, 1), (0, 0, 64, 64, 0.01, 1))
    result = screened("detect", found, rules={"classes": {"pit": {"max_count": 1}}}).inspect(picture((8, 8, 24, 24)))
    assert (result.verdict, len(result.defects)) == ("pass", 1)


def test_a_tolerated_defect_explains_its_own_novelty_and_no_other():
    novelty, rules = np.zeros((8, 8, 1)), {"classes": {"scratch": {"max_length_px": 30}}}
    novelty[0:2, 0:2] = 0.9
    image = picture((0, 0, 8, 8))
    assert screened("segment", scratch(2, 2, 7, 4, 0.9), novelty, rules).inspect(image).verdict == "pass"
    novelty[7, 7] = 0.6
    result = screened("segment", scratch(2, 2, 7, 4, 0.9), novelty, rules).inspect(image)
    assert (result.verdict, [each.box[2:] for each in result.unknown]) == ("review", [(64, 64)])


def test_a_guard_that_gives_no_output_is_an_error():
    inspector = Inspector(make_spec("classify", guard=0.5), Fake(inspect=lambda image: {"scores": [0.0]}))
    assert inspector.inspect(picture()).verdict == "error"


@pytest.mark.parametrize("found", [scratch(0, 0, 0, 0), scratch(2, 2, 7, 4, 0.6)])
def test_the_heads_alone_never_explain_novelty_away(found):
    novelty, rules = np.zeros((8, 8, 1)), {"classes": {"scratch": {"ignore": True}, "pit": {"ignore": True}}}
    novelty[0, 0] = 0.9
    assert screened("segment", found, novelty, rules).inspect(picture((0, 0, 8, 8))).verdict == "review"


def test_the_far_glow_of_a_failing_defect_is_not_shown_as_another():
    result = screened("segment", scratch(2, 2, 7, 4, 0.9), 0.7).inspect(picture((0, 0, 8, 8)))
    assert (result.verdict, [each.label for each in result.defects]) == ("fail", ["scratch"])


def test_what_only_the_heads_placed_may_be_several_defects():
    inspector = screened("detect", boxes(), rules={"classes": {"pit": {"max_count": 1}}})
    assert inspector.inspect(picture((8, 8, 40, 16))).verdict == "review"


def test_predicted_labels_keep_a_defect_in_an_ignored_region(tmp_path):
    write_image(photo := tmp_path / "a.png", picture((8, 8, 24, 24)))
    rules = {"regions": {"ignore": [[[0, 0], [32, 0], [32, 32], [0, 32]]]}}
    inspector = screened("detect", boxes((8, 8, 24, 24, 0.9, 1)), rules=rules)
    LabelMe(tmp_path / "labels", [photo], inspector.spec).write(result := inspector.inspect(photo))
    assert result.verdict == "pass"
    assert load_dataset(tmp_path / "labels").classes == ["pit"]


def glowing(peak, steps):
    """Novelty whose squared distance is `peak` in the corner cell, and `steps[n]` of that n cells away."""
    squares = peak * np.array(steps)[np.maximum(*np.indices((8, 8)))][:, :, None]
    return squares**3 / (1 + squares**3)


def test_the_fading_glow_of_a_tolerated_defect_is_its_own():
    rules, image = {"classes": {"scratch": {"ignore": True}}}, picture((0, 0, 8, 8))
    fading, lasting = [1, 0.8, 0.5, 0.3, 0.15, 0.08, 0.03, 0], [1, 0.8, 0.5, 0.3, 0.25, 0.25, 0.25, 0]
    for steps, verdict in (fading, "pass"), (lasting, "review"):
        inspector = screened("segment", scratch(2, 2, 7, 4, 0.9), glowing(20, steps), rules)
        assert inspector.inspect(image).verdict == verdict


def test_an_ignored_defect_does_not_hide_its_neighbour():
    inspector = screened("segment", scratch(2, 2, 7, 4, 0.9), rules={"classes": {"scratch": {"ignore": True}}})
    assert inspector.inspect(picture((0, 0, 16, 8))).verdict == "pass", "the heads spill a little"
    result = inspector.inspect(picture((0, 0, 32, 8)))
    assert (result.verdict, [each.label for each in result.defects]) == ("fail", ["pit"])


@pytest.mark.parametrize("limit", [{"max_area_px": 100}, {"max_count": 1}])
def test_a_defect_that_is_outlined_in_part_is_a_doubt(limit):
    pit = {"probabilities": scratch(2, 2, 7, 4, 0.9)["probabilities"][:, :, [0, 2, 1]]}
    inspector = screened("segment", pit, rules={"classes": {"pit": limit}})
    assert [inspector.inspect(picture((0, 0, right, 8))).verdict for right in (8, 48)] == ["pass", "review"]


def test_pieces_on_one_stretch_of_evidence_are_measured_together():
    pieces = scratch(0, 2, 40, 4, 0.9)
    pieces["probabilities"][:, 15:25] = 1, 0, 0
    inspector = screened("segment", pieces, rules={"classes": {"scratch": {"max_length_px": 20}}})
    assert inspector.inspect(picture((0, 0, 16, 8), (24, 0, 40, 8))).verdict == "pass"
    result = inspector.inspect(picture((0, 0, 40, 8)))
    assert result.verdict == "review"
    assert "pieces that may be one defect" in result.reasons[0]
