import keras
import numpy as np
import pytest
import tensorflow as tf

from tfdefect.models.settings import TrainSettings
from tfdefect.training.descent.optimiser import Optimiser, orthogonalise


@pytest.mark.parametrize("shape", [(3, 3, 16, 32), (1, 1, 16, 64)])
@pytest.mark.parametrize("size", [1e-6, 100])
def test_muon_evens_out_an_update_and_keeps_its_directions(shape, size):
    rng = np.random.default_rng(0)
    left, values, right = np.linalg.svd(rng.normal(size=(np.prod(shape[:3]), shape[3])), full_matrices=False)
    update = (left * np.geomspace(size, size / 20, len(values)) @ right).reshape(shape)
    evened = orthogonalise(tf.constant(update, tf.float32)).numpy()
    inner = left.T @ evened.reshape(-1, shape[3]) @ right.T
    assert inner == pytest.approx(np.diag(inner.diagonal()), abs=1e-2)
    assert 0 < inner.diagonal().max() < 2 * inner.diagonal().min()
    assert np.sqrt(np.square(evened).mean()) == pytest.approx(0.2, abs=0.04)


def test_a_kernel_without_a_gradient_stays_still():
    assert not orthogonalise(tf.zeros((3, 3, 16, 16))).numpy().any()


def test_muon_leaves_first_layers_predictors_and_vectors_to_adam():
    image = keras.Input((None, None, 1))
    x = keras.layers.Conv2D(16, 3, use_bias=False, name="first")(image)
    x = keras.layers.Conv2D(16, 3, use_bias=False, name="hidden")(x)
    model = keras.Model(image, keras.layers.Conv2D(16, 1, name="logits")(x))
    rules = Optimiser(model, TrainSettings(optimizer="muon"), pretrained=False).rules
    assert rules == {"first/kernel": "adam", "hidden/kernel": "muon", "logits/kernel": "adam", "logits/bias": "adam"}
