import keras
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file, save_file
from tiny import CLASSIFIER, UNSCREENED

import tfdefect
from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.models.backbones.narrowing import can_narrow, choose_channels, narrow_from
from tfdefect.models.backbones.published import published
from tfdefect.models.backbones.resnet import resnet_features
from tfdefect.models.recipe import make_recipe, stored_recipe
from tfdefect.models.registry import NETWORKS, fresh_network
from tfdefect.models.weights import TORCH_NAMES, freeze_encoder, get_weights, leaves, load_pretrained, named_weights
from tfdefect.training.planning import pretrained
from tfdefect.training.planning.pretrained import encoder_of, starting_recipe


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
@pytest.mark.slow
def test_features_equal_the_source_models(tmp_path, depth, channels):
    image, source = np.random.default_rng(1).normal(size=(64, 64, channels)).astype("f"), TorchResNet()
    wanted = source(np.broadcast_to(image.transpose(2, 0, 1), (3, 64, 64)), depth)
    save_file(source.weights, file := tmp_path / "model.safetensors")
    x = keras.Input((None, None, channels))
    model = keras.Model(x, resnet_features(x, encoder_of(file))[-1])
    assert load_pretrained(model, source.weights) == sum(bool(layer.weights) for layer in model.layers)
    found = model(np.stack([image, image])).numpy()[0].transpose(2, 0, 1)
    assert np.abs(found - wanted).max() < 1e-4 * np.abs(wanted).max()


@pytest.mark.parametrize("name", [name for name in NETWORKS if name != "anomaly"])
@pytest.mark.slow
def test_every_network_takes_the_weights(resnet18, name):
    recipe, notes = starting_recipe({"model": name, "pretrained": str(resnet18)})
    assert notes == []
    model = fresh_network(recipe, 1, 1)
    resnet = [layer for layer in leaves(model) if "resnet." in layer.name]
    unfit = 4 if name == "rbn-resnet" else 0  # those that touch the multi-scale stem
    assert load_pretrained(model, load_file(resnet18)) == len(resnet) - unfit >= 20


def test_freezing_fixes_the_stem_and_the_first_stages():
    network = tfdefect.build_network("cs-model", encoder=18)
    freeze_encoder(network, 2)
    frozen = {layer.name.split(".")[1] for layer in network.layers if not layer.trainable}
    assert frozen == {"conv1", "bn1", "layer1", "layer2"}


@pytest.mark.parametrize("model", ["cs-model", "rbn-resnet", "mask-rcnn"])
def test_default_weights_that_cannot_be_had_give_the_recipe_for_scratch(model, monkeypatch):
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("This retries for a long time.")
    )
    recipe, (note,) = starting_recipe({"model": model})
    assert "could not be downloaded" in note
    assert "from scratch" in note
    assert recipe == make_recipe({"model": model, "pretrained": "none"}) != make_recipe({"model": model})


@pytest.mark.parametrize(
    ("network", "fits"),
    [
        ({}, True),
        ({"depth": 18}, True),
        ({"depth": 50}, False),
        ({"widths": [96, 96]}, False),
        ({"stem_width": 32}, False),
    ],
)
def test_default_weights_are_left_out_of_a_network_that_they_cannot_fill(resnet18, monkeypatch, network, fits):
    monkeypatch.setattr(pretrained, "find_weights", lambda _: resnet18)
    recipe, notes = starting_recipe({"model": "rbn-resnet", "network": network})
    assert (recipe.is_pretrained, not notes) == (fits, fits)
    assert can_narrow(fresh_network(recipe, 1, 1), load_file(resnet18)) == fits


@pytest.mark.parametrize("multi_scale", [True, False])
@pytest.mark.slow
def test_a_narrowed_network_keeps_more_of_the_features_than_a_fresh_one(resnet18, multi_scale):
    noise = np.random.default_rng(0).normal(size=(16, 16, 16, 1)).astype("f")
    images, x = keras.ops.image.resize(noise, (64, 64)), keras.Input((None, None, 1))
    wide = keras.Model(x, resnet_features(x, 18, [64, 128])[-1])
    load_pretrained(wide, source := load_file(resnet18))
    wanted = wide(images).numpy().reshape(-1, 128)
    keras.utils.set_random_seed(0)
    model = tfdefect.build_network("rbn-resnet", widths=[16, 24], multi_scale=multi_scale)
    narrow = keras.Model(model.input, model.get_layer("classes").input)

    def unexplained():
        found = np.column_stack([narrow(images).numpy().reshape(-1, 24), np.ones(len(wanted))])
        return (wanted - found @ np.linalg.lstsq(found, wanted)[0]).var(0).sum()

    fresh = unexplained()
    narrow_from(model, source, images)
    assert unexplained() < 0.6 * fresh


def test_the_chosen_channels_span_the_rest():
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(2, 8, 8, 3)).astype("f")
    assert {channel % 3 for channel in choose_channels(np.tile(sources, 4) * np.arange(1, 13), 3)} == {0, 1, 2}


@pytest.mark.slow
def test_a_classifier_trains_from_narrowed_weights(parts, resnet18, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: str(resnet18))
    run = RunFolder(tfdefect.train(parts["classes"], epochs=1, settings=UNSCREENED, out=tmp_path / "run").run)
    assert stored_recipe(run).is_pretrained
    kernel, source = run.weights()["stem/kernel7"][:, :, 0].reshape(49, -1), load_file(resnet18)["conv1.weight"].sum(1)
    likeness = np.corrcoef(kernel.T, source.reshape(64, 49))[: kernel.shape[1], kernel.shape[1] :]
    assert likeness.max(1).min() > 0.95


@pytest.fixture(scope="module")
def mobilenet(tmp_path_factory):
    """Made-up weights in timm's layout, as a file and by our own names."""
    model = tfdefect.build_network("cs-model", channels=3, encoder="mobilenet", widths=[8] * 5)
    rng, source, wanted = np.random.default_rng(0), {}, {}
    for name, weight in named_weights(model).items():
        if place := published(model.get_layer(name.split("/")[0])):
            wanted[name] = value = weight.numpy() + rng.normal(0, 0.02, weight.shape).astype("f")
            axes = (0,) if value.ndim == 1 else (2, 3, 0, 1) if ".dw_" in place.name else (3, 2, 0, 1)
            source[f"{place.name}.{TORCH_NAMES[weight.name]}"] = value.transpose(axes).copy()
    save_file(source, file := tmp_path_factory.mktemp("weights") / "model.safetensors")
    return model, file, wanted


@pytest.mark.parametrize(("network", "encoder"), [({"neck_width": 8}, "mobilenet"), ({"widths": [8] * 4}, 0)])
def test_default_weights_never_replace_an_encoder_that_the_user_shaped(mobilenet, monkeypatch, network, encoder):
    monkeypatch.setattr(pretrained, "find_weights", lambda _: mobilenet[1])
    assert starting_recipe({"model": "mask-rcnn", "network": network})[0].network.encoder == encoder


@pytest.mark.slow
def test_the_default_cs_model_trains_from_its_weights_and_exports(parts, mobilenet, monkeypatch, tmp_path):
    _, file, start = mobilenet

    def cached(name, *_, **__):
        return str(file) if "mobilenetv4" in name else None

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", cached)
    trained = tfdefect.train(parts["masks"], model="cs-model", epochs=8, settings=UNSCREENED, out=tmp_path / "run")
    run = RunFolder(trained.run)
    assert stored_recipe(run).network.encoder == "mobilenet"
    weights = run.weights()
    for layer, frozen in ("1.0.conv", True), ("2.0.dw_mid.conv", True), ("2.0.pw_exp.conv", False):
        name = f"encoder_mobilenet.blocks.{layer}/kernel"
        assert (weights[name] == start[name]).all() == frozen
        assert np.corrcoef(weights[name].ravel(), start[name].ravel())[0, 1] > 0.9
    exported = tfdefect.export_tflite(run.path, tmp_path, max_loss=100).path
    photos = sorted((parts["masks"] / "test" / "images").iterdir())
    wanted, found = (
        [each.findings.score for each in tfdefect.predict(model, photos)] for model in (run.path, exported)
    )
    assert len(set(wanted)) > 1
    assert found == pytest.approx(wanted, abs=0.15)


@pytest.mark.slow
def test_mobilenet_weights_are_recognised_and_land_in_their_layers(mobilenet):
    model, file, wanted = mobilenet
    assert starting_recipe({"model": "cs-model", "pretrained": str(file)})[0].network.encoder == "mobilenet"
    with pytest.raises(tfdefect.TfdefectError, match="is a ResNet"):
        starting_recipe({"model": "rbn-resnet", "pretrained": str(file)})
    assert load_pretrained(model, load_file(file)) == 88
    found = get_weights(model)
    assert all((found[name] == value).all() for name, value in wanted.items())


@pytest.mark.parametrize(
    ("source", "message"),
    [("nobody/nothing", "downloaded"), ("lost.safetensors", "neither"), (__file__, "not a .safetensors")],
)
def test_weights_that_were_asked_for_must_be_had(parts, tmp_path, source, message):
    with pytest.raises(tfdefect.TfdefectError, match=message):
        tfdefect.train(parts["classes"], pretrained=source, settings=CLASSIFIER, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("model", ["cs-model", "rbn-resnet", "mask-rcnn"])
def test_default_weights_come_from_a_fixed_commit(model, monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda url, timeout: asked.append(url))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, revision: revision)
    revision = pretrained.find_weights(make_recipe({"model": model}).pretrained).name
    assert len(revision) == 40 and revision in asked[0]
