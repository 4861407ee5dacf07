"""Learning from good parts alone, and going on from there."""

import shutil

import cv2
import numpy as np
import pytest

import tfdefect
from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.core.images import find_images, read_image, write_image
from tfdefect.synthetic import write_dataset
from tfdefect.synthetic.surfaces import draw_part
from tfdefect.training.planning import preparation

pytestmark = pytest.mark.slow
SIZE = 96, 160
PLANTED = {"101.png", "102.png", "103.png", "104.png"}
"""Among the good parts, each with the same mark."""


def part(seed, *defects, size=SIZE, surface="blasted"):
    return draw_part(np.random.default_rng(seed), size, surface, defects, 24, False)[0]


def good_parts(folder, count, size=SIZE):
    for seed in range(count):
        write_image(folder / f"{seed}.png", part(seed, size=size))
    return folder


def marked(image, x, y, side=8):
    image = image.copy()
    image[y : y + side, x : x + side] //= 4
    return image


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("good")
    photos = good_parts(folder / "photos", 46)
    for seed in 1, 2, 3, 4:
        write_image(photos / f"{100 + seed}.png", marked(part(100 + seed), 32 * seed, 30, 12))
    return tfdefect.train(photos, pretrained="none", out=folder / "run")


@pytest.fixture(scope="module")
def inspector(trained):
    return tfdefect.load(trained.run)


def test_it_passes_good_parts_and_fails_defects_that_were_among_them(trained, inspector):
    assert (inspector.spec.network, inspector.spec.thresholds.max_overkill) == ("anomaly", 0.02)
    assert trained.evaluation.as_json()["escapes"] is None
    assert {path.name for path, _ in trained.least_ordinary[:4]} == PLANTED
    assert [inspector.inspect(part(200 + seed)).verdict for seed in range(20)].count("pass") >= 18
    result = inspector.inspect(marked(part(300), 100, 50, 12))
    assert (result.verdict, result.defects[0].label) == ("fail", "unknown")
    assert result.defects[0].box == pytest.approx((100, 50, 112, 62), abs=16)
    assert inspector.inspect(part(301, surface="woven")).verdict != "pass"


def test_a_mark_at_an_edge_or_corner_scores_like_one_in_the_middle(inspector):
    image, (height, width) = part(400), SIZE
    places = (76, 44), (2, 2), (width - 10, height - 10), (2, 44), (76, height - 10)
    scores = np.array([inspector.inspect(marked(image, *place)).findings.score for place in places])
    distances = (scores / (1 - scores)) ** (1 / 6)
    assert distances.min() > 1
    assert distances[1:] / distances[0] == pytest.approx(1, abs=0.4)


def test_a_score_does_not_depend_on_its_batch(inspector):
    images = [part(500), marked(part(501), 9, 9), part(502) // 2]
    together = inspector.backend("inspect", np.stack(images))["novelty"]
    assert inspector.backend("inspect", images[0][None])["novelty"][0] == pytest.approx(together[0], abs=1e-4)


def test_ten_large_images_are_tiled_and_a_small_mark_is_found(tmp_path, trained, monkeypatch):
    monkeypatch.setattr("tfdefect.training.planning.frame.LARGEST_UNTILED", 520)
    size = 500, 700
    run = tfdefect.train(good_parts(tmp_path / "photos", 10, size), pretrained="none", out=tmp_path / "run").run
    inspector = tfdefect.load(run)
    assert inspector.spec.input.tiled
    result = inspector.inspect(marked(part(50, size=size), 600, 250, 10))
    assert result.verdict == "fail"
    assert result.defects[0].box == pytest.approx((600, 250, 610, 260), abs=32)
    assert (run / "weights.npz").stat().st_size == (trained.run / "weights.npz").stat().st_size


def test_what_the_parent_left_out_stays_out(trained, parts):
    names = {each.path.name for each in preparation.read_data(parts["masks"], {}, RunFolder(trained.run)).samples}
    assert "0.png" in names and not PLANTED & names


def test_too_few_good_parts_are_refused(tmp_path):
    with pytest.raises(tfdefect.TfdefectError, match="at least 10"):
        tfdefect.train(good_parts(tmp_path / "photos", 9), out=tmp_path / "run")


@pytest.mark.parametrize("images_kept", [True, False])
def test_five_labelled_defects_are_named_and_other_kinds_are_still_caught(tmp_path, images_kept):
    photos = good_parts(tmp_path / "photos", 20, (64, 64))
    first = tfdefect.train(photos, pretrained="none", out=tmp_path / "first").run
    if not images_kept:
        shutil.rmtree(photos)
    drawn = {"size": (64, 64), "kinds": ["masks"], "surface": "blasted", "defects": ["stain"], "clean_share": 0}
    labelled = write_dataset(tmp_path / "labelled", 5, **drawn)["masks"]
    heads = {"screen.encoder": "filters", "screen.steps": 80, "screen.head_width": 8}
    settings = heads | {"network.widths": [8, 8], "network.units_from_stage": 2, "train.batch": 4}
    second = tfdefect.train(
        labelled, model="cs-model", parent=first, epochs=2, settings=settings, out=tmp_path / "second"
    )
    inspector = tfdefect.load(second.run)
    assert (inspector.spec.classes, inspector.spec.evidence) == (["stain"], images_kept)
    assert second.comparison.outcome == "not yet shown"
    foreign = part(70, size=(64, 64))
    cv2.line(foreign, (5, 10), (60, 50), 255, 2)
    assert inspector.inspect(foreign).verdict != "pass"
    assert inspector.backend(inspector.backend.stages[-1], foreign[None])["novelty"].max() > inspector.spec.guard
    if images_kept:
        stained = [inspector.inspect(read_image(path)) for path in find_images([labelled / "train" / "images"])]
        assert [(each.verdict, each.defects[0].label) for each in stained] == [("fail", "stain")] * 3
        assert [inspector.inspect(part(80 + seed, size=(64, 64))).verdict for seed in range(10)].count("pass") >= 7
