import numpy as np
import pytest
from inspection_fakes import make_inspector, picture
from msgspec.structs import replace

from tfdefect.artifacts.description import Thresholds
from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import write_image
from tfdefect.inspection import Inspector, read_rules
from tfdefect.inspection.rules.polygons import crosses_itself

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
    write_image(tmp_path / "mask.png", picture((0, 0, 9, 9), size=(32, 32)))
    for text in "ignore_mask = 'mask.png'", "inspect = [[[100, 0], [200, 0], [200, 50]]]":
        assert make_inspector(rules=rules(f"[regions]\n{text}")).inspect(picture()).verdict == "error"


def test_ignoring_everything_is_refused(rules, tmp_path):
    write_image(tmp_path / "right.png", picture((32, 0, 64, 64)))
    write_image(tmp_path / "all.png", picture((0, 0, 64, 64)))
    masks = "ignore_mask = 'right.png'"
    for text in "ignore_mask = 'all.png'", f"{masks}\nignore = {LEFT}", f"{masks}\ninspect_mask = 'right.png'":
        with pytest.raises(TfdefectError, match="nothing to inspect"):
            rules(f"[regions]\n{text}")
    for edge in 63, 64, 5000:
        given = rules(f"[regions]\nignore = [[[0, 0], [{edge}, 0], [{edge}, {edge}], [0, {edge}]]]")
        result = make_inspector(rules=given).inspect(picture(SCRATCH))
        assert result.verdict == "error" and "nothing to inspect" in result.reasons[0]
        with pytest.raises(TfdefectError, match="nothing to inspect"):
            make_inspector(rules=given, input={"largest": (64, 64)})


@pytest.mark.parametrize("seed", range(20))
def test_an_outline_is_refused_only_if_its_corners_are_out_of_order(seed):
    random = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, random.integers(4, 12), endpoint=False) + random.random()
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)[:: random.choice([-1, 1])]
    star = (500 + circle * random.uniform(50, 400, (len(circle), 1))).tolist()
    assert not crosses_itself(star) and not crosses_itself([*star, star[0]])
    first, second, *rest = (500 + 400 * circle).tolist()
    assert crosses_itself([second, first, *rest])


def test_a_frame_with_a_hole_is_no_bow_tie():
    outer, inner = [(0, 0), (60, 0), (60, 60), (0, 60), (0, 0)], [(20, 20), (20, 40), (40, 40), (40, 20), (20, 20)]
    assert not crosses_itself(outer + inner)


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
        ("segment", "[regions]\ninspect = [[[0, 0], [64, 0], [0, 64], [64, 64]]]", "bow tie"),
        ("segment", "[regions]\nignore = [[[0, 0], [32, 32], [64, 64], [64, 0], [32, 32], [0, 64]]]", "bow tie"),
        ("segment", f"[regions]\ninspect = {LEFT}\nignore = {LEFT}", "nothing to inspect"),
        ("segment", "[regions]\ninspect = [[[-9, -9], [-1, -9], [-1, -1]]]", "nothing to inspect"),
        pytest.param("segment", "x = " + "[" * 5000 + "]" * 5000, "too deeply", id="arrays"),
        pytest.param("segment", "x = " + "{a=" * 5000 + "1" + "}" * 5000, "too deeply", id="tables"),
        pytest.param("segment", "classes" + ".a" * 990 + " = 1", "Unknown key", id="keys"),
        pytest.param("segment", "mm_per_pixel = " + "9" * 5000, "not valid TOML", id="digits"),
        ("segment", "[guard]\nfail = true\nignore = true", "not both"),
        ("segment", "[guard]\nfails = true", "guard.*Unknown key"),
        ("detect", "[classes.scratch]\nmax_area_px = 2", "cannot measure the area"),
        ("classify", "[classes.scratch]\nmax_count = 2", "cannot count"),
        ("classify", f"[regions]\nignore = {LEFT}", "in which region"),
    ],
)
def test_unusable_rules(rules, task, text, message):
    with pytest.raises(TfdefectError, match=message):
        make_inspector(task, rules(text))
