"""Overlays, and predictions that are read back as labels."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from inspection_fakes import NETWORKS, make_inspector, picture, write_tflite

from tfdefect.core.defects import class_map
from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import write_image
from tfdefect.datasets import DataOptions, load_dataset
from tfdefect.inspection import Rules, draw_overlay, predict
from tfdefect.inspection.rules.rule_file import ClassRule
from tfdefect.inspection.writers.labelme import LabelMe
from tfdefect.inspection.writers.overlay import COLOURS, HARMLESS


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    """A bad part, a good one, one of a doubtful size and one that is too large to inspect."""
    monkeypatch.chdir(tmp_path)
    write_tflite(Path("m.tflite"), classes=["划痕 deep"], input={"largest": (64, 64)})
    marks = {"p1": ([(10, 20, 40, 26)], 64), "p2": ([], 64), "p3": ([], 16), "p4": ([], 300)}
    for index, (name, (boxes, side)) in enumerate(marks.items()):
        noise = np.random.default_rng(index).integers(0, 40, (side, side, 1), np.uint8)
        write_image(Path(f"set/images/{name}.png"), np.maximum(noise, picture(*boxes, size=(side, side))))


def read_back(folder, **options):
    return {sample.path.stem: sample.defects for sample in load_dataset(Path(folder), DataOptions(**options)).samples}


@pytest.mark.parametrize(
    ("option", "folder", "root"),
    [("masks", "set/masks", "set"), ("labelme", "out", "out"), ("labelme", "set/images", "set")],
)
def test_only_a_passed_part_reads_back_as_clean(option, folder, root):
    for _ in range(2):
        results = predict("m.tflite", "set", **{option: folder})
        assert [result.verdict for result in results] == ["fail", "pass", "review", "error"]
    if root == "set":
        with pytest.raises(TfdefectError, match=r"p4\.png has no label"):
            read_back(root)
    labels = read_back(root, skip_bad=True)
    names = {name: [defect.label for defect in defects] for name, defects in labels.items()}
    assert names == {"p1": ["划痕 deep"], "p2": [], "p3": ["unknown"]}
    assert labels["p1"][0].box == pytest.approx((10, 20, 40, 26), abs=1)


def test_corrections_are_kept_and_copies_are_not_inspected():
    predict("m.tflite", "set", labelme="set/labels")
    (path,) = Path("set/labels").rglob("p1.json")
    corrected = json.dumps(json.loads(path.read_text()) | {"shapes": []})
    path.write_text(corrected)
    assert len(predict("m.tflite", "set", labelme="set/labels")) == 4
    assert path.read_text() == corrected and (path.parent / json.loads(corrected)["imagePath"]).is_file()


def test_an_error_among_bad_parts_is_not_read_as_clean():
    Path("set/images/p2.png").unlink()
    predict("m.tflite", "set", masks="set/masks")
    assert set(read_back("set", skip_bad=True)) == {"p1", "p3"}


def test_masks_do_not_join_those_of_other_classes():
    predict("m.tflite", "set", masks="masks")
    with pytest.raises(TfdefectError, match="other classes"):
        predict(write_tflite(Path("other.tflite")), "set", masks="masks")


def write_labels(inspector, images):
    paths = [Path(f"in/part{index}.png") for index in range(len(images))]
    for path, pixels in zip(paths, images, strict=True):
        write_image(path, pixels)
    writer, results = LabelMe(Path("out"), paths, inspector.spec), list(inspector.inspect_all(paths))
    for result in results:
        writer.write(result)
    return results, read_back("out")


@pytest.mark.parametrize("task", NETWORKS)
def test_every_task_writes_labels(task):
    images = [picture((10, 20, 40, 26)), picture((0, 0, 9, 9, 20)), picture(size=(16, 16))]
    _, labels = write_labels(make_inspector(task, input={"largest": (64, 64)}), images)
    assert [[each.label for each in labels[f"part{n}"]] for n in range(3)] == [["scratch"], [], ["unknown"]]


@pytest.mark.parametrize("seed", range(8))
def test_outlines_read_back_as_the_same_pixels(seed):
    random = np.random.default_rng(seed)
    pixels = cv2.line(picture(), *map(tuple, random.integers(0, 64, (2, 2)).tolist()), 255, 1 + seed % 3)
    pixels = cv2.circle(pixels, (32, 32), int(random.integers(3, 20)), 255, [-1, 2][seed % 2])
    pixels[0, seed] = 255
    (result,), labels = write_labels(make_inspector(), [pixels])
    found, read = (class_map(each, ["scratch"], 64, 64) for each in (result.defects, labels["part0"]))
    assert len(labels["part0"]) == len(result.defects) and (found & read).sum() > 0.9 * (found | read).sum()


def has(overlay, colour):
    return (overlay == colour).all(2).any()


def test_an_overlay_shows_the_verdict_and_what_is_tolerated():
    rules = Rules(mm_per_pixel=0.1, classes={"scratch": ClassRule(max_length_mm=3)})
    inspector = make_inspector(rules=rules, size=(200, 200))
    for length, verdict in (20, "pass"), (90, "fail"):
        pixels = picture((50, 100, 50 + length, 120), size=(200, 200))
        result = inspector.inspect(pixels)
        overlay = draw_overlay(pixels, result, ["scratch"])
        assert tuple(overlay[0, -1]) == COLOURS[verdict] and has(overlay[100:120], HARMLESS) == (verdict == "pass")
        assert (overlay != draw_overlay(pixels, replace(result, pixel=None), ["scratch"])).any()
        assert not draw_overlay(pixels, result, ["scratch"], banner=False)[:20].any()


def test_heat_and_regions_show_together():
    pixels = picture((20, 40, 40, 50))
    result = make_inspector().inspect(pixels)
    heated = replace(result, findings=replace(result.findings, heat=np.ones((4, 4), np.float32)))
    plain, both = (draw_overlay(pixels, each, ["scratch"]) for each in (result, heated))
    assert both[60, 60].any() and not plain[60, 60].any() and (both[49, 30] == plain[49, 30]).all()


def test_the_overlay_of_a_small_image_has_room_for_its_text(tmp_path):
    write_image(tmp_path / "a.png", picture((10, 20, 41, 30)))
    predict(write_tflite(tmp_path / "m.tflite"), [tmp_path / "a.png"], overlays=tmp_path / "out")
    assert cv2.imread(str(tmp_path / "out/a.png")).shape == (512, 512, 3)
