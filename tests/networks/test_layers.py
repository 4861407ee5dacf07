import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage, special

from tfdefect import layers
from tfdefect.layers.preprocessing import median_filter
from tfdefect.layers.resampling import Border
from tfdefect.layers.stem import convolve_image

RNG = np.random.default_rng(0)
close = pytest.approx


def randomise(layer):
    for weight in layer.weights:
        weight.assign(
            RNG.uniform(0.5, 1.5, weight.shape) if "variance" in weight.name else RNG.normal(0, 0.5, weight.shape)
        )


def values(model, name):
    return [weight.numpy() for weight in model.get_layer(name).weights]


def block_model(block, *shapes):
    inputs = [keras.Input(shape) for shape in shapes]
    model = keras.Model(inputs, block(*inputs, name="b"))
    randomise(model)
    return model, [RNG.normal(size=(2, *shape)).astype("f") for shape in shapes]


@pytest.mark.parametrize("training", [False, True])
def test_rbn_follows_its_formula(training):
    x, layer = RNG.normal(1, 2, (3, 5, 4, 6)).astype("f"), layers.RepresentativeBatchNorm()
    layer.build(x.shape)
    randomise(layer)
    w = {weight.name: weight.numpy() for weight in layer.weights}
    u = x + w["w_m"] * x.mean((1, 2), keepdims=True)
    mean, variance = (u.mean((0, 1, 2)), u.var((0, 1, 2))) if training else (w["moving_mean"], w["moving_variance"])
    z = (u - mean) / np.sqrt(variance + 1e-5)
    wanted = w["gamma"] * special.expit(w["w_v"] * z.mean((1, 2), keepdims=True) + w["w_b"]) * z + w["beta"]
    assert layer(x, training=training).numpy() == close(wanted, abs=1e-4)
    assert layer.moving_mean.numpy() == close(0.9 * w["moving_mean"] + 0.1 * mean, abs=1e-5)


@pytest.mark.parametrize("training", [False, True])
def test_fresh_norms_match_keras(training):
    x = RNG.normal(1, 2, (3, 5, 4, 6)).astype("f")
    wanted = keras.layers.BatchNormalization(epsilon=1e-5)(x, training=training).numpy()
    assert layers.BatchNorm()(x, training=training).numpy() == close(wanted, abs=1e-4)
    assert layers.RepresentativeBatchNorm()(x, training=training).numpy() == close(0.7310586 * wanted, abs=1e-4)


def test_the_folded_stem_equals_three_convolutions():
    x, stem = RNG.normal(size=(2, 16, 12, 3)).astype("f"), layers.MultiScaleConv(4)
    found = stem(x).numpy()
    apart = [tf.nn.conv2d(x, kernel.numpy(), 2, "SAME") for kernel in stem.kernels]
    assert [kernel.shape[0] for kernel in stem.kernels] == [5, 7, 9]
    assert found == close(np.concatenate(apart, -1), abs=1e-4)


@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize("size", range(2, 10))
def test_packing_pixels_into_channels_changes_no_number(size, padding):
    x, kernel = RNG.normal(size=(2, 16, 12, 3)).astype("f"), RNG.normal(size=(size, size, 3, 5)).astype("f")
    wanted = tf.nn.conv2d(x, kernel, 2, padding.upper()).numpy()
    assert convolve_image(x, kernel, 2, padding).numpy() == close(wanted, abs=1e-4)


def test_msca_follows_its_formula():
    model, (x,) = block_model(layers.msca, (12, 12, 3))

    def depthwise(x, name):
        kernel, bias = values(model, name)
        planes = [ndimage.correlate(x[..., c], kernel[None, :, :, c, 0], mode="constant") for c in range(3)]
        return np.stack(planes, -1) + bias

    local = depthwise(x, "b_local")
    total = local + sum(depthwise(depthwise(local, f"b_row{k}"), f"b_column{k}") for k in (7, 11, 21))
    kernel, bias = values(model, "b_mix")
    assert model([x]).numpy() == close((total @ kernel[0, 0] + bias) * x, abs=2e-3)


def test_strips_give_the_same_values_and_gradients_in_training():
    model, (x,) = block_model(layers.msca, (9, 14, 3))
    results = []
    for training in False, True:
        with tf.GradientTape() as tape:
            y = model([x], training=training)
        results.append([y, *tape.gradient(y, model.trainable_weights)])
    for plain, fast in zip(*results, strict=True):
        assert fast.numpy() == close(plain.numpy(), abs=1e-4 * float(np.abs(plain).max()))


def test_attention_gate_follows_its_formula():
    model, (skip, coarse) = block_model(layers.attention_gate, (8, 8, 3), (4, 4, 5))
    local = np.einsum("nyaxbc,abcd->nyxd", skip.reshape(2, 4, 2, 4, 2, 3), values(model, "b_skip")[0])
    (kernel, bias), (last, last_bias) = values(model, "b_coarse"), values(model, "b_weight")
    weight = special.expit(np.maximum(local + coarse @ kernel[0, 0] + bias, 0) @ last[0, 0] + last_bias)
    weight = ndimage.zoom(weight, (1, 2, 2, 1), order=1, mode="nearest", grid_mode=True)
    gamma, beta, mean, variance = values(model, "b_out_norm")
    wanted = ((skip * weight) @ values(model, "b_out")[0][0, 0] - mean) / np.sqrt(variance + 1e-5) * gamma + beta
    assert model([skip, coarse]).numpy() == close(wanted, abs=1e-4)


def test_squeeze_excite_follows_its_formula():
    model, (x,) = block_model(layers.squeeze_excite, (4, 4, 32))
    (first, first_bias), (second, second_bias) = values(model, "b_squeeze"), values(model, "b_excite")
    hidden = np.maximum(x.mean((1, 2), keepdims=True) @ first[0, 0] + first_bias, 0)
    assert hidden.shape[-1] == 2
    assert model([x]).numpy() == close(x * special.expit(hidden @ second[0, 0] + second_bias), abs=1e-5)


@pytest.mark.parametrize("samples", [1, 2])
def test_roi_align_on_a_ramp(samples):
    ramp = np.arange(25, dtype="f").reshape(1, 5, 5, 1)
    found = layers.RoIAlign(4, samples=samples)([ramp, np.array([[[1, 1, 3, 3]]], "f")]).numpy()
    rows, columns = np.indices((4, 4))
    assert found[0, ..., 0] == close(4.5 + 2.5 * rows + 0.5 * columns)


def test_roi_align_reads_each_images_own_level():
    strides, sides = (4, 8, 16, 32), RNG.uniform(4, 2000, (2, 40))
    maps = [np.ones((2, 64 // s, 64 // s, 1), "f") * [[[[k]]], [[[k + 10]]]] for k, s in enumerate(strides, 2)]
    boxes = np.stack([0 * sides, 0 * sides, sides * 2, sides / 2], -1).astype("f")
    found = layers.RoIAlign(1, strides, canonical=640)([*(each.astype("f") for each in maps), boxes]).numpy()
    assert found.reshape(2, -1) == close(np.floor(4 + np.log2(sides / 640)).clip(2, 5) + np.array([[0], [10]]))


@pytest.mark.parametrize(
    ("layer", "attribute"),
    [
        (layers.BatchNorm(gamma=0.3), "initial_gamma"),
        (layers.RepresentativeBatchNorm(), "momentum"),
        (layers.Normalise(90.0, 20.0, "exposure", True), "method"),
        (layers.Upsample(4, "shuffle"), "factor"),
        (layers.GridPool(3), "cells"),
        (layers.RoIAlign(7, (4, 8), 2), "strides"),
        (layers.MultiScaleConv(4, (3, 5)), "sizes"),
        (Border(3), "width"),
    ],
)
def test_a_layer_is_rebuilt_from_its_config(layer, attribute):
    rebuilt = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    assert getattr(rebuilt, attribute) == getattr(layer, attribute)


def test_median_filter_matches_scipy():
    x = RNG.integers(0, 9, (2, 9, 7, 2)).astype("f")
    assert (median_filter(x).numpy() == ndimage.median_filter(x, (1, 3, 3, 1), mode="reflect")).all()


def test_exposure_normalisation_mostly_undoes_a_change_of_gain():
    x, layer = RNG.uniform(50, 150, (1, 8, 8, 1)).astype("f"), layers.Normalise(100, 30, "exposure")
    assert layer(x / 2).numpy() == close(layer(x).numpy(), rel=0.06, abs=1e-4)


@pytest.mark.parametrize("side", [4, 8, 12, 64])
def test_grid_pool_takes_any_size(side):
    x = RNG.normal(size=(2, side, side, 3)).astype("f")
    found = layers.GridPool(8)(x).numpy()
    assert found.shape == (2, 8 * 8 * 3)
    assert (found.max(1) == x.max((1, 2, 3))).all()


@pytest.mark.parametrize("images", [1, 2])
def test_a_border_is_zero_padding(images):
    x = np.random.default_rng(0).normal(size=(images, 5, 6, 3)).astype("f")
    assert (Border(2)(x).numpy() == np.pad(x, [(0, 0), (2, 2), (2, 2), (0, 0)])).all()
