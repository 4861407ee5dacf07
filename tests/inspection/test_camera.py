import cv2
import numpy as np
import pytest
from inspection_fakes import make_inspector

from tfdefect.inspection.frame_check import camera_doubts, fit_camera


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
    assert not any(camera_doubts(surface(seed, **kind), spec) for seed in range(100, 200))
    frame = surface(999, **kind)
    blurred = np.atleast_3d(cv2.GaussianBlur(frame, (0, 0), 3))
    for pixels, reason in (
        (frame // 8, "too dark"),
        (frame * 0 + (2**spec.input.bits - 1), "overexposed"),
        (blurred, "out of focus"),
    ):
        assert camera_doubts(pixels, spec)[0].startswith(reason)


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
