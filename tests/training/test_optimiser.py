import keras
import numpy as np
import pytest
import tensorflow as tf

from tfdefect.models.settings import TrainSettings
from tfdefect.training.descent.optimiser import Optimiser, learning_rate, orthogonalise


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


@pytest.mark.parametrize(("clip", "decay", "l2"), [(0, 0, 0), (2.0, 0.1, 0), (0, 0, 0.05)])
@pytest.mark.parametrize("name", ["adam", "sgd"])
def test_the_fused_updates_equal_those_of_keras(name, clip, decay, l2):
    ours, theirs = (keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)]) for _ in range(2))
    theirs.set_weights(start := ours.get_weights())
    settings = TrainSettings(optimizer=name, clip_norm=clip, weight_decay=decay, l2=l2, beta2=0.9)
    optimiser, common = Optimiser(ours, settings, False), {"global_clipnorm": clip or None, "weight_decay": decay}
    if name == "adam":
        reference = keras.optimizers.Adam(0.1, beta_2=0.9, epsilon=1e-8, **common)
    else:
        reference = keras.optimizers.SGD(0.1, momentum=0.9, **common)
    reference.exclude_from_weight_decay(var_names=["bias"])
    rng = np.random.default_rng(0)
    for step in range(6):
        kernel, bias = (tf.constant(rng.normal(0, 0.2 + step, each.shape), tf.float32) for each in start)
        optimiser.apply([kernel, bias], tf.constant(float(step)), tf.constant(0.1))
        reference.apply([kernel + 2 * l2 * theirs.weights[0], bias], theirs.weights)
    for found, wanted, first in zip(ours.get_weights(), theirs.get_weights(), start, strict=True):
        assert found == pytest.approx(wanted, abs=1e-5)
        assert np.abs(found - first).max() > 0.05


@pytest.mark.parametrize(("warm_up", "first"), [(0.1, 0.05), (0, 1)])
def test_the_rate_warms_up_unless_told_not_to_and_ends_at_its_share(warm_up, first):
    settings = TrainSettings(learning_rate=1, warm_up=warm_up, final_share=0.2)
    assert learning_rate(tf.constant([0, 0.5, 1]), settings).numpy() == pytest.approx([first, 0.6, 0.2], abs=1e-6)
