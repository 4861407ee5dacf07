import numpy as np
import pytest

from tfdefect.artifacts.description import Input, Spec, Thresholds
from tfdefect.core.defects import UNKNOWN, Defect
from tfdefect.datasets import load_dataset
from tfdefect.evaluation import Observation
from tfdefect.export.carrying import carried, score_map
from tfdefect.export.comparison import Trial, shortfall
from tfdefect.inspection import Inspector
from tfdefect.tasks.findings import Findings

THRESHOLDS = Thresholds({"stain": 0.6}, {"stain": 0.4}, 0.01, 0.05, clean_scores=[0.2, 0.3], rules={"any_size": True})
SPEC = Spec(network="fake", task="classify", classes=["stain"], input=Input(64, 64, 1), thresholds=THRESHOLDS)


@pytest.mark.parametrize("seed", range(10))
def test_the_map_rises_follows_a_shift_and_ignores_a_few_wild_images(seed):
    rng = np.random.default_rng(seed)
    old, grid = rng.random(150), np.linspace(0, 1, 101).tolist()
    wild = np.where(rng.random(150) < 0.05, rng.random(150), old)
    assert list(map(score_map(list(zip(old, wild, strict=True))), grid)) == grid
    shifted = score_map(list(zip(old, wild**1.5, strict=True)))
    assert shifted(0.5) == pytest.approx(0.5**1.5, abs=0.02)
    assert (np.diff(list(map(score_map(rng.random((40, 2)).tolist()), grid))) >= 0).all()


@pytest.fixture(scope="module")
def samples(parts):
    return load_dataset(parts["classes"]).samples


def trial(samples, scores, spec=SPEC):
    inspector = Inspector(spec, lambda *_: pytest.fail("An image was inspected again."))
    findings = (
        Findings(64, 64, s, (Defect("stain", score=s),), class_scores={"stain": s}, unknown=unknown(s / 2))
        for s in scores
    )
    return Trial(inspector, [Observation(s, inspector.judge(f)) for s, f in zip(samples, findings, strict=True)])


def unknown(score):
    return (Defect(UNKNOWN, (0, 0, 8, 8), score=score),)


def test_the_band_the_guard_and_the_clean_scores_move_together_and_the_aim_stays(samples):
    scores = np.linspace(0.1, 0.9, len(samples))
    before, after = trial(samples, scores), trial(samples, scores - 0.08)
    assert carried(SPEC, before.observations, before.observations) == SPEC
    guarded = Spec(**{name: getattr(SPEC, name) for name in SPEC.__struct_fields__} | {"guard": 0.3, "gate": 0.4})
    spec = carried(guarded, before.observations, after.observations)
    moved = spec.thresholds
    assert [moved.fail["stain"], moved.review["stain"], spec.gate] == pytest.approx([0.52, 0.32, 0.32])
    assert [spec.guard, *moved.clean_scores] == pytest.approx([0.26, 0.12, 0.22])
    assert (moved.max_escape, moved.max_overkill, moved.rules) == (0.01, 0.05, {"any_size": True})
    verdicts = [[each.result.verdict for each in one.observations] for one in (before, after.carrying(before))]
    assert verdicts[0] == verdicts[1] != [each.result.verdict for each in after.observations]


@pytest.mark.parametrize(
    ("defective", "score", "count", "fault"),
    [
        (True, 0.1, 2, None),
        (True, 0.1, 5, "lets 5 more defective images pass"),
        (False, 0.45, 2, None),
        (False, 0.45, 5, "stops 5 more good parts"),
    ],
)
def test_only_one_or_two_images_are_put_down_to_chance(samples, defective, score, count, fault):
    right = np.array([0.9 if sample.defects else 0.1 for sample in samples])
    wrong = right.copy()
    wrong[[index for index, each in enumerate(samples) if bool(each.defects) == defective][:count]] = score
    assert shortfall(trial(samples, right), trial(samples, wrong), 1.0) == fault
