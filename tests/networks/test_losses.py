import numpy as np
import pytest
from scipy import special

from tfdefect.losses import BinaryFocal, FrequencyFocal, Tversky

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 2, (3, 6, 6, 1)).astype("f")
TRUTH = (RNG.random(LOGITS.shape) < [[[[0.2]]], [[[0.5]]], [[[0]]]]).astype("f")
P, PIXELS = special.expit(LOGITS), (1, 2, 3)


@pytest.mark.parametrize("gamma", [0, 2, 5])
def test_binary_focal(gamma):
    each = -np.where(TRUTH, 0.7 * (1 - P) ** gamma * np.log(P), 0.3 * P**gamma * np.log(1 - P))
    assert BinaryFocal(0.7, gamma)(TRUTH, LOGITS).numpy() == pytest.approx(each.mean(), rel=1e-4)
    by_size = BinaryFocal(0.7, gamma, per_defect_pixel=True, reduction=None)(TRUTH, LOGITS).numpy()
    assert by_size == pytest.approx(each.sum(PIXELS) / np.maximum(TRUTH.sum(PIXELS), 1), rel=1e-4)


def test_tversky_is_per_image():
    hits, false, missed = (TRUTH * P).sum(PIXELS), ((1 - TRUTH) * P).sum(PIXELS), (TRUTH * (1 - P)).sum(PIXELS)
    wanted = 1 - (hits + 1) / (hits + 0.4 * false + 0.6 * missed + 1)
    assert Tversky(reduction=None)(TRUTH, LOGITS).numpy() == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize(("beta", "gamma"), [(1, 2), (0.5, 5), (0, 0)])
def test_frequency_focal(beta, gamma):
    shares, logits = np.array([0.9, 0.08, 0.02]), RNG.normal(size=(2, 5, 5, 3)).astype("f")
    labels = RNG.integers(0, 3, (2, 5, 5))
    alpha = shares**-beta / (shares * shares**-beta).sum()
    p = np.take_along_axis(special.softmax(logits, -1), labels[..., None], -1)[..., 0]
    loss = FrequencyFocal(shares.tolist(), beta, gamma)
    assert np.dot(shares, loss.alpha) == pytest.approx(1)
    wanted = (-alpha[labels] * (1 - p) ** gamma * np.log(p)).mean()
    assert loss(np.eye(3, dtype="f")[labels], logits).numpy() == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize("loss", [BinaryFocal(), Tversky(), FrequencyFocal([0.9, 0.1])])
def test_ignored_pixels_count_for_nothing(loss):
    truth, logits = np.concatenate([1 - TRUTH, TRUTH], -1), np.concatenate([-LOGITS, LOGITS], -1)
    masked = truth.copy()
    masked[:, 3:] = -1
    assert loss(masked, logits).numpy() == pytest.approx(loss(truth[:, :3], logits[:, :3]).numpy(), rel=1e-5)
    assert type(loss).from_config(loss.get_config())(truth, logits).numpy() == loss(truth, logits).numpy()
