import numpy as np
import pytest
from inspection_fakes import make_inspector, picture
from msgspec.structs import replace

from tfdefect.artifacts.description import Thresholds
from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import write_image
from tfdefect.inspection import Inspector, able_to_fail, read_rules

SCRATCH = (10, 20, 41, 22)
LEFT = "[[[0, 0], [32, 0], [32, 64], [0, 64]]]"


@pytest.fixture
def rules(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "rules.toml").write_bytes(text.encode(encoding))
        return read_rules(tmp_path / "rules.toml")

    return write


@pytest.mark.parametrize(
    ("scale", "rule", "reasons"),
    [
        ("0.1", "max_length_mm = 2", ("scratch 3.1 mm > 2 mm",)),
        ("0.1", "max_length_mm = 3.11", ()),
        ("0.1", "max_width_mm = 0.2", ()),
        ("0.1", "max_length_mm = 3.1", ("scratch 3.102 mm > 3.1 mm",)),
        ("{ x = 0.05, y = 0.1 }", "max_length_mm = 2", ()),
        ("[0.05, 0.1]", "max_width_mm = 0.1", ("scratch width 0.2 mm > 0.1 mm",)),
        ("{ x = 0.05, y = 0.1 }", "max_area_mm2 = 0.3", ("scratch area 0.31 mm² > 0.3 mm²",)),
        ("1", "max_area_px = 62", ()),
        ("1", "max_count = 0", ("scratch count 1 > 0",)),
        ("1", "max_count = 1", ()),
        ("1", "min_score = 0.9", ()),
        ("1", "min_score = 0.7", ("scratch score 0.8 >= 0.7",)),
        ("1", "ignore = true", ()),
    ],
)
@pytest.mark.parametrize("task", ["segment", "instances"])
def test_class_rules(rules, task, scale, rule, reasons):
    given = rules(f"mm_per_pixel = {scale}\r\n[classes.scratch]\r\n{rule}", "utf-8-sig")
    result = make_inspector(task, given).inspect(picture((*SCRATCH, 204)))
    assert (result.verdict, result.reasons) == ("fail" if reasons else "pass", reasons)
    assert bool(able_to_fail(result.findings, given)) == bool(reasons)


@pytest.mark.parametrize("rule", ["", "max_count = 1", "max_length_px = 5"])
def test_the_review_band_follows_the_rules(rules, rule):
    thresholds = Thresholds({"scratch": 0.9}, {"scratch": 0.6})
    inspector = make_inspector(rules=rules(f"[classes.scratch]\n{rule}"), thresholds=thresholds)
    images = [picture((*SCRATCH, level), (5, 40, 25, 42, level)) for level in (140, 200, 250)]
    assert [inspector.inspect(image).verdict for image in images] == ["pass", "review", "fail"]
    listed = inspector.inspect(images[0], min_score=0.1)
    assert (listed.verdict, len(listed.defects)) == ("pass", 2)
    assert len(inspector.inspect(images[2], min_score=1).defects) == 2


@pytest.mark.parametrize("task", ["segment", "detect"])
@pytest.mark.parametrize("key", ["inspect", "ignore"])
@pytest.mark.parametrize("white", [None, 1, 255])
def test_regions_are_exact_and_travel_with_the_model(rules, tmp_path, task, key, white):
    write_image(tmp_path / "masks/left.png", picture((0, 0, 32, 64, white or 0)))
    given = rules(f"[regions]\n{key}_mask = 'masks\\left.png'" if white else f"[regions]\n{key} = {LEFT}")
    direct = make_inspector(task, given)
    stored = Inspector(replace(direct.spec, rules=given.stored()), direct.backend)
    for inspector in direct, stored:
        verdicts = [inspector.inspect(picture((left, 5, left + 4, 9))).verdict for left in (28, 29, 31, 32)]
        assert verdicts == (["fail"] * 3 + ["pass"] if key == "inspect" else ["pass"] + ["fail"] * 3)
    assert stored.inspect(picture()).inspector == direct.inspect(picture()).inspector
    assert direct.inspect(picture()).inspector != make_inspector(task).inspect(picture()).inspector


def test_regions_for_another_camera_are_errors(rules, tmp_path):
    write_image(tmp_path / "mask.png", np.full((32, 32), 255, np.uint8))
    for text in "ignore_mask = 'mask.png'", "inspect = [[[100, 0], [200, 0], [200, 50]]]":
        assert make_inspector(rules=rules(f"[regions]\n{text}")).inspect(picture()).verdict == "error"


@pytest.mark.parametrize(
    ("task", "text", "message"),
    [
        ("segment", "[classes.dent]\nignore = true", "no class 'dent'"),
        ("segment", "[classes.scratch]\nmax_length = 2", "max_length_mm"),
        ("segment", "[scratch]\nignore = true", "mm_per_pixel, classes, regions"),
        ("segment", "[classes.scratch]\nmax_length_mm = 2", "mm_per_pixel must"),
        ("segment", "[classes.scratch]\nmin_score = 50", "classes.scratch.*<= 1"),
        ("segment", "[classes.scratch]\nmax_area_px = nan", "max_area_px"),
        ("segment", "[classes.scratch]\nignore = true\nmax_count = 1", "not both"),
        ("segment", "mm_per_pixel = 0", "mm_per_pixel"),
        ("segment", "mm_per_pixel = 0,1", "line 1"),
        ("segment", "[regions]\ninspect = [[[0, 0], [1, 0], [1, 1], [0, 1]]]", "in pixels"),
        ("segment", "[regions]\ninspect_mask = 'absent.png'", "absent.png"),
        ("detect", "[classes.scratch]\nmax_area_px = 2", "cannot measure the area"),
        ("classify", "[classes.scratch]\nmax_count = 2", "cannot count"),
        ("classify", f"[regions]\nignore = {LEFT}", "in which region"),
    ],
)
def test_unusable_rules(rules, task, text, message):
    with pytest.raises(TfdefectError, match=message):
        make_inspector(task, rules(text))
