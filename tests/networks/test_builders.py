import math

import keras
import numpy as np
import pytest
from tiny import SHALLOW, planned

import tfdefect
from tfdefect.layers import MultiScaleConv, RepresentativeBatchNorm
from tfdefect.models.recipe import make_recipe
from tfdefect.models.ring.network import darknet
from tfdefect.models.weights import leaves, named_weights
from tfdefect.training.descent.learner import Learner

FEWER_REPEATS = {
    "yolov3": {"network.units": [1] * 5},
    "mask-rcnn": {"network.depth": 50, "boxes.proposals": 16, "boxes.mask_rois": 4},
}


def one_step(recipe, spec, views):
    learner = Learner(recipe, spec)
    weights = named_weights(learner.model.network)
    before = {name: weight.numpy() for name, weight in weights.items() if weight.trainable}
    losses, _ = learner.step(learner.batches(views, 0), 0, 0.1)
    assert len(weights) == len(learner.model.network.weights), "two layers share a name"
    assert all(math.isfinite(value) for value in losses.values())
    moved = [(weights[name].numpy() != value).any() for name, value in before.items()]
    assert np.mean(moved) > 0.8
    return learner


@pytest.mark.parametrize("model", ["rbn-resnet", "unet", "cascade", "composite", "cs-model", "yolov3", "mask-rcnn"])
@pytest.mark.slow
def test_every_paper_size_takes_a_step(parts, model):
    """The cascade holds the other two phone-screen networks."""
    one_step(*planned(parts, model, "paper", **{"input.exact": False}, **FEWER_REPEATS.get(model, {})))


@pytest.mark.parametrize("model", ["rbn-resnet", "cascade", "cs-model", "yolov3", "mask-rcnn"])
@pytest.mark.slow
def test_a_step_with_the_xla_and_bfloat16_that_a_gpu_gets(parts, model):
    settings = SHALLOW[model] | {"train.batch": 2, "train.xla": "on", "train.precision": "mixed_bfloat16"}
    learner = one_step(*planned(parts, model, **settings))
    assert {layer.compute_dtype for layer in leaves(learner.model.network) if layer.weights} == {"bfloat16"}
    assert {weight.dtype for weight in learner.model.network.weights} == {"float32"}
    assert keras.config.dtype_policy().name == "float32"


@pytest.mark.slow
def test_darknet53_has_its_published_size():
    image, settings = keras.Input((None, None, 3)), make_recipe({"model": "yolov3", "size": "paper"}).network
    assert sum(math.prod(w.shape) for w in keras.Model(image, darknet(image, settings)).trainable_weights) == 40_584_928


@pytest.mark.parametrize("name", ["unet", "seg-classifier", "attention-unet", "cascade", "composite"])
def test_xavier_everywhere_and_minus_four_before_each_mask(name):
    layers = leaves(tfdefect.build_network(name))
    masks = [layer for layer in layers if layer.name.endswith("_mask")]
    assert len(masks) == (2 if name == "cascade" else 1)
    assert all((layer.bias.numpy() == -4).all() for layer in masks)
    for kernel in (layer.kernel.numpy() for layer in layers if hasattr(layer, "kernel")):
        limit = math.sqrt(6 / (math.prod(kernel.shape[:-2]) * sum(kernel.shape[-2:])))
        assert np.abs(kernel).max() <= limit
        assert kernel.size < 500 or kernel.std() == pytest.approx(limit / math.sqrt(3), rel=0.1)


@pytest.mark.parametrize(("switch", "kind"), [("rbn", RepresentativeBatchNorm), ("multi_scale", MultiScaleConv)])
def test_each_steel_idea_has_a_switch(switch, kind):
    def has_it(**settings):
        return any(isinstance(layer, kind) for layer in tfdefect.build_network("rbn-resnet", **settings).layers)

    assert has_it() and not has_it(**{switch: False})


@pytest.mark.parametrize("strides", [[4, 8], [8, 16, 32]])
def test_yolo_heads_lie_at_their_strides(strides):
    outputs = tfdefect.build_network("yolov3", classes=2, strides=strides)(np.zeros((2, 64, 96, 1), "f"))
    shapes = {name: value.shape for name, value in outputs.items() if name.startswith("class")}
    assert shapes == {f"class{stride}": (2, 64 // stride, 96 // stride, 6) for stride in strides}


@pytest.mark.parametrize(("depth", "convolutions"), [(18, 16), (34, 32), (50, 48)])
def test_resnet_depths(depth, convolutions):
    assert (
        sum(".conv" in layer.name for layer in tfdefect.build_network("rbn-resnet", depth=depth).layers) == convolutions
    )


def test_a_network_is_an_ordinary_keras_model(tmp_path):
    model, x = tfdefect.build_network("rbn-resnet", depth=10), np.random.default_rng(0).random((2, 32, 32, 1), "f")
    model.save(tmp_path / "model.keras")
    assert np.allclose(keras.saving.load_model(tmp_path / "model.keras")(x)["logits"], model(x)["logits"])
