"""Frames from cameras and threads, gates, and models that change while running."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from inspection_fakes import Fake, gate, make_inspector, make_spec, picture, segment, write_tflite

from tfdefect.inspection import Inspector, Rules, load
from tfdefect.inspection.following import Follower
from tfdefect.inspection.rules.rule_file import ClassRule
from tfdefect.inspection.tiling import run_frames

GOOD, BAD = picture(), picture((4, 4, 12, 12))


@pytest.mark.parametrize(("batch", "workers", "tiled"), [(4, 1, False), (1, 2, False), (3, 2, False), (1, 2, True)])
def test_a_camera_may_reuse_its_buffer(batch, workers, tiled):
    def camera(buffer):
        for frame in [GOOD, BAD, GOOD, GOOD] * 5:
            buffer[:] = frame
            yield buffer

    results = make_inspector(batch=batch, workers=workers, input={"tiled": tiled}).inspect_all(camera(picture()))
    assert [result.verdict for result in results] == ["pass", "fail", "pass", "pass"] * 5


def test_threads_share_an_inspector(tmp_path):
    inspector = load(write_tflite(tmp_path / "model.tflite"))
    frames = [picture((2 * (index % 25), 4, 2 * (index % 25) + 8, 12)) for index in range(200)]
    with ThreadPoolExecutor(8) as pool:
        assert [each.defects[0].box[0] for each in pool.map(inspector.inspect, frames)] == [*range(0, 50, 2)] * 8


def screen(image):
    return gate(image) | {"novelty": np.zeros((4, 4, 1))}


@pytest.mark.parametrize(
    "stages", [{"gate": screen, "inspect": segment}, {"inspect": lambda x: screen(x) | segment(x)}]
)
def test_a_skipped_frame_keeps_every_output_of_the_gate(stages):
    skipped, kept = run_frames(Fake(**stages), make_spec(gate=0.5), [GOOD, BAD])
    assert (set(skipped), set(kept)) == ({"defective", "novelty"}, {"defective", "novelty", "probabilities"})


def test_a_gate_in_the_graph_that_hides_what_the_thresholds_ask_for_is_a_doubt():
    backend = Fake(inspect=lambda image: segment(image * 0) | {"defective": [0.3], "withheld": [1]})
    assert Inspector(make_spec(gate=0.5), backend).inspect(GOOD).verdict == "pass"
    assert "built-in gate" in Inspector(make_spec(gate=0.2, threshold=0.2), backend).inspect(GOOD).reasons[0]


def versions(rules=None, **second):
    """A server that drops its first version at the third call, for one that scores and judges differently."""

    def first(image):
        if len(old.calls) > 2:
            old.newest = lambda: new
            raise ConnectionError("gone")
        return segment(image)

    old, new = Fake(inspect=first), Fake(inspect=lambda image: segment(image * 0.7))
    old.spec, new.spec, old.newest = make_spec(threshold=0.9), make_spec(size=(32, 32), **second), lambda: old
    return Follower(old.spec, old, rules)


def test_a_new_version_takes_over_with_its_own_description():
    follower = versions()
    results = list(follower.inspect_all([BAD] * 5))
    assert [result.verdict for result in results] == ["fail"] * 5
    assert [result.inspector for result in results] == [follower.identity] * 2 + [follower.current().identity] * 3
    assert follower.with_spec(follower.spec).inspect(BAD).verdict == "error"


def test_a_new_version_that_the_rules_do_not_suit_gives_errors():
    follower = versions(Rules(classes={"scratch": ClassRule(max_count=3)}), classes=["pit"])
    assert [follower.inspect(BAD).verdict for _ in range(4)] == ["pass", "pass", "error", "error"]
