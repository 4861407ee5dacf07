import cv2
import numpy as np
import pytest
from inspection_fakes import make_inspector, segment

from tfdefect.artifacts.description import Input
from tfdefect.inspection import Rules
from tfdefect.inspection.frame_check import FrameCheck, fit_camera, widened


def surface(seed, size=(96, 96), bits=8, channels=1):
    random = np.random.default_rng(seed)
    grain = cv2.GaussianBlur(random.normal(size=size), (0, 0), 0.7) * 0.08 + random.uniform(0.2, 0.3)
    return (
        (grain.clip(0, 1) * (2**bits - 1)).astype(np.uint8 if bits == 8 else np.uint16)[..., None].repeat(channels, 2)
    )


@pytest.mark.parametrize("kind", [{}, {"bits": 12}, {"channels": 3}])
def test_spoilt_frames_are_caught_and_ordinary_ones_are_not(kind):
    training = [surface(seed, **kind) for seed in range(40)]
    spec = make_inspector(input=kind, camera=fit_camera([*training, training[0] * 0])).spec
    assert not any(FrameCheck(spec)(surface(seed, **kind)) for seed in range(100, 200))
    frame = surface(999, **kind)
    blurred = np.atleast_3d(cv2.GaussianBlur(frame, (0, 0), 3))
    for pixels, reason in (
        (frame // 8, "too dark"),
        (frame * 0 + (2**spec.input.bits - 1), "overexposed"),
        (blurred, "out of focus"),
    ):
        assert FrameCheck(spec)(pixels)[0].startswith(reason)


def test_a_doubt_outranks_pass_and_fail():
    inspector = make_inspector(camera=fit_camera(surface(seed) for seed in range(20)))
    assert [inspector.inspect(surface(50) // scale).verdict for scale in (1, 10)] == ["pass", "review"]
    result = inspector.inspect(np.full((96, 96), 255, np.uint8))
    assert result.verdict == "review"
    assert [reason.split()[0] for reason in result.reasons] == ["overexposed:", "scratch"]


def test_a_lamp_that_fails_during_a_scan():
    camera = fit_camera(surface(seed) for seed in range(20))
    inspector, scan = make_inspector(camera=camera, input={"tiled": True, "largest": (96, 96)}), surface(7, (800, 96))
    assert inspector.inspect(scan).verdict == "pass"
    scan[600:] = 0
    assert "rows 600 to 700" in inspector.inspect(scan).reasons[0]


def trained(count=10, change=lambda pixels: pixels, tiled=False, **settings):
    camera = fit_camera((change(surface(seed)) for seed in range(count)), Input(64, 64, 1))
    return make_inspector(camera=camera, input={"largest": (96, 96), "tiled": tiled}, threshold=0.9, **settings)


def blur(pixels):
    return np.atleast_3d(cv2.GaussianBlur(pixels.copy(), (0, 0), 3))


@pytest.mark.parametrize("turn", range(4))
@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda frame: 0, "partly dark"),
        (lambda frame: frame[48:] // 10, "partly dark"),
        (lambda frame: 70, "partly blank"),
        (lambda frame: frame[47], "partly blank"),
        (lambda frame: blur(frame)[48:], "partly blank or blurred"),
        (lambda frame: frame[:48], "torn frame"),
    ],
)
def test_half_a_frame_is_spoilt(turn, spoil, reason):
    frame = surface(500)
    view = np.rot90(frame, turn)
    view[48:] = spoil(view)
    result = trained().inspect(frame)
    assert result.verdict == "review" and result.reasons[0].startswith((reason, "too dark", "out of focus"))


def test_ten_images_are_enough_and_a_sharp_defect_is_no_doubt():
    inspector, frame = trained(), surface(500)
    assert {inspector.inspect(surface(seed)).verdict for seed in range(100, 300)} == {"pass"}
    frame[4:30:2, 10:80] = frame[10:20, 10:80] = 240
    assert inspector.inspect(frame).verdict == "fail"


@pytest.mark.parametrize("turn", [0, 1])
@pytest.mark.parametrize("start", [0, 1234, 2960])
def test_a_blurred_band_in_a_long_scan(turn, start):
    inspector, scan = trained(tiled=True), surface(7, (3000, 96))
    assert not inspector.find(np.rot90(scan, turn)).doubts
    scan[start : start + 40] = blur(scan)[start : start + 40]
    *_, lines, first, _, last = inspector.find(np.rot90(scan, turn)).doubts[0].split()
    assert lines == ("rows", "columns")[turn] and start - 8 <= int(first) < int(last) <= start + 48


def test_a_scan_may_repeat_itself():
    assert trained(tiled=True).inspect(np.tile(surface(7), (5, 3, 1))).verdict == "pass"


@pytest.mark.parametrize("size", [(24, 24), (48, 48), (96, 10), (200, 200)])
def test_another_size_is_reviewed_unless_the_rules_expect_it(size):
    first_version = make_inspector(input={"largest": (96, 96)}, threshold=0.9)
    for inspector in trained(), first_version:
        assert inspector.inspect(surface(3, size)).reasons[0].startswith("wrong size")
    assert trained(rules=Rules(any_size=True)).inspect(surface(3, size)).verdict == "pass"


def test_shapes_and_scans():
    assert trained().inspect(surface(3, (70, 130))).reasons[0].startswith("wrong size")
    verdicts = [trained(tiled=True).inspect(surface(3, size)).verdict for size in ((40, 96), (500, 300), (24, 24))]
    assert verdicts == ["pass", "pass", "review"]


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("size", [(1, 96), (96, 1), (1, 1), (7, 96)])
def test_a_sliver_never_passes(tiled, size):
    inspector = make_inspector(input={"tiled": tiled}, rules=Rules(any_size=True))
    assert inspector.inspect(np.zeros(size, np.uint8)).verdict == "review"


@pytest.mark.parametrize("seed", range(20))
def test_any_size_can_be_measured(seed):
    size = np.exp(np.random.default_rng(seed).uniform(np.log(8), np.log(700), 2)).round().astype(int).tolist()
    frame = surface(seed, tuple(size), channels=3)
    spec = make_inspector(camera=fit_camera([frame], Input(64, 64, 1)), input={"largest": tuple(size)}).spec
    assert FrameCheck(spec)(frame) == ()


def tinted(grey, gains=(1, 1, 1), noise=0):
    pixels = grey * np.array(gains) + np.random.default_rng(0).normal(0, noise, (*grey.shape[:2], 3))
    return pixels.clip(0, 255).astype(np.uint8)


def stained(pixels):
    pixels = pixels.copy()
    pixels[40:45, 61:66] = pixels[40:45, 61:66] + np.array([60, -26, -26])
    return pixels


def test_a_red_stain_of_the_same_brightness():
    frame = tinted(surface(500), (1.1, 1, 0.88), noise=5)
    guarded = trained(guard=0.5)
    guarded.backend.functions["inspect"] = lambda image: segment(image) | {"novelty": np.zeros((8, 8, 1))}
    assert trained().inspect(frame).verdict == guarded.inspect(frame).verdict == "pass"
    assert trained().inspect(stained(frame)).reasons[0].startswith("colour")
    result = guarded.inspect(stained(frame))
    (region,) = result.defects
    assert (result.verdict, region.label, region.box) == ("review", "unknown", pytest.approx((61, 40, 66, 45), abs=4))
    assert trained().inspect(tinted(surface(500), (1.7, 0.7, 0.7))).verdict == "review"


def test_a_grey_model_of_coloured_parts_expects_their_colour():
    inspector = trained(change=lambda grey: tinted(grey, (0.5, 1.4, 0.6)))
    frame = tinted(surface(500), (0.5, 1.4, 0.6))
    assert [inspector.inspect(each).verdict for each in (frame, stained(frame))] == ["pass", "review"]


def test_height_maps():
    inspector = make_inspector(input={"bits": 16, "heights": (-1.0, 3.0)})
    inspector.backend.functions["inspect"] = lambda levels: segment(levels / 257)
    heights = np.zeros((64, 64), np.float32)
    heights[0, 0] = np.nan
    assert inspector.inspect(heights).verdict == "pass"
    heights[20:30, 20:30] = 2.5
    assert [defect.box for defect in inspector.inspect(heights).defects] == [(20, 20, 30, 30)]
    assert inspector.inspect(np.zeros((64, 64), np.uint16)).verdict == "review"
    assert "height maps" in make_inspector().inspect(heights).reasons[0]


def test_a_parent_widens_the_ranges():
    assert widened({"a": (1, 2), "b": (0, 1)}, {"a": (0, 1.5), "c": (3, 4)}) == {"a": (0, 2), "b": (0, 1), "c": (3, 4)}
