import keras
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file
from tiny import CLASSIFIER

import tfdefect
from tfdefect.networks import NETWORKS
from tfdefect.networks.resnet import resnet_features
from tfdefect.networks.weights import leaves, load_pretrained
from tfdefect.recipes import make_recipe
from tfdefect.training.folder import RunFolder
from tfdefect.training.pretrained import adopt_pretrained, resnet_depth


class TorchResNet:
    """torchvision's ResNet in NumPy, channels first. It makes up each weight as it meets it."""

    def __init__(self):
        self.weights, self.rng = {}, np.random.default_rng(0)

    def windows(self, x, size, stride, fill=0.0):
        x = np.pad(x, [(0, 0), *[(size // 2, size // 2)] * 2], constant_values=fill)
        return sliding_window_view(x, (size, size), (1, 2))[:, ::stride, ::stride]

    def unit(self, x, conv, norm, filters, size, stride):
        kernel = self.rng.standard_normal((filters, len(x), size, size), "f") / (len(x) * size * size) ** 0.5
        vectors = self.rng.uniform(0.5, 1.5, (4, filters)).astype("f")
        self.weights[f"{conv}.weight"] = kernel
        for name, vector in zip(("weight", "bias", "running_mean", "running_var"), vectors, strict=True):
            self.weights[f"{norm}.{name}"] = vector
        gamma, beta, mean, variance = vectors[:, :, None, None]
        y = np.tensordot(kernel, self.windows(x, size, stride), ([1, 2, 3], [0, 3, 4]))
        return (y - mean) / np.sqrt(variance + 1e-5) * gamma + beta

    def __call__(self, x, depth):
        x = self.windows(self.unit(x, "conv1", "bn1", 64, 7, 2).clip(0), 3, 2, -np.inf).max((3, 4))
        for stage, count in enumerate((2, 2, 2, 2) if depth == 18 else (3, 4, 6, 3), 1):
            for block in range(count):
                name, width, stride = f"layer{stage}.{block}", 32 << stage, 2 if stage > 1 and not block else 1
                plan = (
                    [(width, 3, stride), (width, 3, 1)]
                    if depth == 18
                    else [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
                )
                y = x
                for number, unit in enumerate(plan, 1):
                    y = self.unit(y.clip(0), f"{name}.conv{number}", f"{name}.bn{number}", *unit)
                if y.shape != x.shape:
                    x = self.unit(x, f"{name}.downsample.0", f"{name}.downsample.1", len(y), 1, stride)
                x = (x + y).clip(0)
        return x


@pytest.fixture(scope="module")
def resnet18(tmp_path_factory):
    source, file = TorchResNet(), tmp_path_factory.mktemp("weights") / "resnet18.safetensors"
    source(np.zeros((3, 32, 32), "f"), 18)
    save_file(source.weights, file)
    return file


@pytest.mark.parametrize(("depth", "channels"), [(18, 1), (50, 3)])
def test_features_equal_the_source_models(tmp_path, depth, channels):
    image, source = np.random.default_rng(1).normal(size=(64, 64, channels)).astype("f"), TorchResNet()
    wanted = source(np.broadcast_to(image.transpose(2, 0, 1), (3, 64, 64)), depth)
    save_file(source.weights, file := tmp_path / "model.safetensors")
    x = keras.Input((None, None, channels))
    model = keras.Model(x, resnet_features(x, resnet_depth(file))[-1])
    assert load_pretrained(model, file) == sum(bool(layer.weights) for layer in model.layers)
    found = model(np.stack([image, image])).numpy()[0].transpose(2, 0, 1)
    assert np.abs(found - wanted).max() < 1e-4 * np.abs(wanted).max()


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_takes_the_weights(resnet18, name):
    changes = {"model": name, "pretrained": str(resnet18)}
    recipe = make_recipe(changes)
    assert adopt_pretrained(recipe, changes) == []
    model = tfdefect.build_network(name, **recipe.network)
    resnet = [layer for layer in leaves(model) if "resnet." in layer.name]
    unfit = 4 if name == "rbn-resnet" else 0  # those that touch the multi-scale stem
    assert load_pretrained(model, resnet18) == len(resnet) - unfit >= 20


def test_frozen_stages_stay_as_they_were(parts, resnet18, tmp_path):
    run = tfdefect.train(parts["masks"], model="cs-model", pretrained=resnet18, epochs=1, out=tmp_path / "run").run
    fresh = tfdefect.build_network("cs-model", classes=2, encoder=18)
    load_pretrained(fresh, resnet18)
    weights = RunFolder(run).weights()
    for layer, frozen in ("layer1.0.conv1", True), ("layer2.1.bn2", True), ("layer3.0.conv1", False):
        for weight in fresh.get_layer(f"encoder_resnet.{layer}").weights:
            assert (weights[weight.path] == weight.numpy()).all() == frozen


def test_default_weights_that_cannot_be_had_are_left_out():
    recipe = make_recipe({"model": "cs-model", "pretrained": "nobody/nothing"})
    (note,) = adopt_pretrained(recipe, {})
    assert "from scratch" in note
    assert (recipe.pretrained, recipe.network["encoder"]) == ("none", 0)


@pytest.mark.parametrize(
    ("source", "message"),
    [("nobody/nothing", "downloaded"), ("lost.safetensors", "neither"), (__file__, "not a .safetensors")],
)
def test_weights_that_were_asked_for_must_be_had(parts, tmp_path, source, message):
    with pytest.raises(tfdefect.TfdefectError, match=message):
        tfdefect.train(parts["classes"], pretrained=source, settings=CLASSIFIER, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
