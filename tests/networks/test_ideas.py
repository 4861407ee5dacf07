"""Each paper's idea, by what it does to the numbers."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from msgspec.structs import asdict
from scipy import special

import tfdefect
from tfdefect.models.light_guide.network import _neck
from tfdefect.models.recipe import make_recipe
from tfdefect.models.weights import leaves, named_weights

EDGE_CS_MODELS = [
    {"model": "cs-model", "pretrained": "none"},
    {"model": "cs-model", "network": {"encoder": "mobilenet"}},
]


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f")


def convolve(model, name, x, strides=1, activation=tf.nn.relu, operator=tf.nn.conv2d):
    """One of the model's convolutions with its normalisation, which is still fresh."""
    return activation(operator(x, model.get_layer(name).kernel.numpy(), strides, "SAME") / np.sqrt(1 + 1e-5)).numpy()


def up(x):
    return x.repeat(2, 1).repeat(2, 2)


def top_down(maps):
    return maps if len(maps) == 1 else [maps[0] + up((above := top_down(maps[1:]))[0]), *above]


@pytest.mark.parametrize("pinfpn", [True, False])
def test_pinfpn_follows_its_formulas(pinfpn):
    settings = make_recipe({"model": "mask-rcnn", "network": {"pinfpn": pinfpn, "fine_kernel": 3}}).network
    c = [noise(2, side, side, 5) for side in (16, 8, 4, 2)]
    inputs = [keras.Input(x.shape[1:]) for x in c]
    pyramid, shared = _neck(inputs, settings)
    model = keras.Model(inputs, [*pyramid, shared])
    m = top_down([convolve(model, f"lateral{i}", x, activation=tf.identity) for i, x in enumerate(c, 2)])
    if pinfpn:
        n = m[:1]
        for i, x in enumerate(m[1:], 3):
            n.append(convolve(model, f"n{i}", x + convolve(model, f"rise{i}", n[-1], 2)))
        m = [np.concatenate(pair, -1) for pair in zip(top_down(n), m, strict=True)]
    p = [convolve(model, f"p{i}", x) for i, x in enumerate(m, 2)]
    p6 = convolve(model, "p6", p[0] + up(p[1]) + up(up(p[2])) + up(up(up(p[3])))) if pinfpn else p[0]
    for found, wanted in zip(model(c), [*p, p6], strict=True):
        assert found.numpy() == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("se_skips", [True, False])
def test_the_mask_head_joins_each_mirror_with_its_skip_weighed_by_se(se_skips):
    head = tfdefect.build_network("mask-rcnn", se_skips=se_skips).get_layer("mask_head")
    x = noise(2, 14, 14, 16)
    whole_map = np.tile(np.array([0, 0, 56, 56], "f"), (2, 1, 1))  # so that RoIAlign gives x itself

    def pointwise(name, x):
        kernel, bias = head.get_layer(name).get_weights()
        return x @ kernel[0, 0] + bias

    def mirror(name, x, skip):
        if se_skips:
            hidden = pointwise(f"{name}_se_squeeze", skip.mean((1, 2), keepdims=True)).clip(0)
            x = np.concatenate([x, skip * special.expit(pointwise(f"{name}_se_excite", hidden))], -1)
        shape = (2, 2 * x.shape[1], 2 * x.shape[2], 16)
        return convolve(head, name, x, 2, operator=lambda x, k, *more: tf.nn.conv2d_transpose(x, k, shape, *more))

    half = convolve(head, "mask_half", x)
    quarter = convolve(head, "mask_quarter", half, 2)
    full = mirror("mask_up_full", mirror("mask_up_half", convolve(head, "mask_middle", quarter), quarter), half)
    assert head([x, whole_map]).numpy() == pytest.approx(pointwise("mask_logits", full), abs=1e-4)


def test_all_fine_detail_passes_through_the_attention_gates():
    """With every gate shut and the deepest features zeroed, the mask cannot depend on the image."""

    def effect_of_the_image(gate_bias, attention=True):
        network = tfdefect.build_network("attention-unet", widths=[4, 4, 4], attention=attention)
        weights = named_weights(network)
        weights["unet_down2_1/kernel"].assign(0 * weights["unet_down2_1/kernel"])
        for level in range(2 * attention):
            weights[f"unet_up{level}_gate_weight/bias"].assign([gate_bias])
        first, second = network(noise(2, 32, 32, 1))["mask"].numpy()
        return np.abs(first - second).max()

    keras.utils.set_random_seed(0)
    assert effect_of_the_image(-50.0) < 1e-6
    assert min(effect_of_the_image(50.0), effect_of_the_image(0, attention=False)) > 1e-3


def kernels(changes, **network):
    settings = make_recipe(changes).network
    model = tfdefect.build_network("cs-model", **asdict(settings) | network)
    return {layer.name: layer.kernel.shape for layer in leaves(model) if hasattr(layer, "kernel")}


@pytest.mark.slow
@pytest.mark.parametrize("changes", [*EDGE_CS_MODELS, {"model": "cs-model", "size": "paper"}])
def test_every_cs_model_has_the_long_strips_and_a_res_layer_and_msca_changes_nothing_else(changes):
    small = {"widths": [4] * 6} if "size" in changes else {}
    whole, plain = kernels(changes, **small), kernels(changes, **small, msca=False)
    assert plain.items() < whole.items()
    added = {shape[:2] for name, shape in whole.items() if name not in plain}
    assert added == {(1, 1), (5, 5), *((1, k) for k in (3, 5, 7, 11, 21)), *((k, 1) for k in (3, 5, 7, 11, 21))}
    assert {shape[0] for shape in plain.values() if shape[2] == shape[3] > 1} >= {3, 5}


def test_every_side_output_reaches_the_mask():
    def shift(side_outputs):
        network, x = tfdefect.build_network("cs-model", side_outputs=side_outputs), noise(2, 32, 32, 1)
        before = network(x)["mask"].numpy()
        for layer in network.layers:
            if getattr(layer, "filters", 0) == 2:  # the background and the one class
                layer.bias.assign_add([0.0, 1.0])
        return (network(x)["mask"].numpy() - before)[..., 1]

    assert shift(True) == pytest.approx(4, abs=1e-4)
    assert shift(False) == pytest.approx(1, abs=1e-4)
