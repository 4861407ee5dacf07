"""The decision heads, and the choice of a screen."""

import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import save_file

import tfdefect
from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import find_images
from tfdefect.models.backbones import dinov2
from tfdefect.models.screen.network import ENCODER, anomaly, load_encoder
from tfdefect.models.settings import ScreenSettings
from tfdefect.training import finishing
from tfdefect.training.planning import pace, preparation, screening

HEADS = {"screen.encoder": "filters", "screen.steps": 100, "screen.head_width": 8, "train.batch": 4}
FEWEST = {"network.widths": [8, 8], "network.units_from_stage": 2}


def dinov2_weights(blocks):
    rng, width = np.random.default_rng(0), dinov2.WIDTH
    shapes = {"embeddings.cls_token": (1, 1, width), "embeddings.position_embeddings": (1, 17, width)}
    layers = {"embeddings.patch_embeddings.projection": (width, 3, 14, 14)}
    for block in (f"encoder.layer.{number}" for number in range(blocks)):
        own = dict.fromkeys(["attention.query", "attention.key", "attention.value", "output.dense"], (width, width))
        layers |= {f"{block}.attention.{name}": shape for name, shape in own.items()}
        layers |= {f"{block}.mlp.fc1": (4 * width, width), f"{block}.mlp.fc2": (width, 4 * width)}
        layers |= {f"{block}.norm{number}": (width,) for number in (1, 2)}
        shapes |= {f"{block}.layer_scale{number}.lambda1": (width,) for number in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return {name: rng.normal(0, 0.05 if len(shape) > 1 else 0.5, shape).astype("f") for name, shape in shapes.items()}


def test_the_folded_transformer_computes_what_its_weights_describe():
    source, image = dinov2_weights(1), np.random.default_rng(1).normal(size=(56, 56, 3)).astype("f")
    settings = {"encoder": "dinov2", "blocks": 1, "height": 56, "width": 56, "heads": 0}
    network = tfdefect.build_network("anomaly", channels=3, **settings)
    load_encoder(network, ScreenSettings(**settings), source)
    own = {name.removeprefix("encoder.layer.0.").removeprefix("embeddings."): value for name, value in source.items()}

    def standard(x):
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)

    def layer(x, name):
        weight, bias = own[f"{name}.weight"], own[f"{name}.bias"]
        return (standard(x) * weight if weight.ndim == 1 else x @ weight.reshape(len(weight), -1).T) + bias

    x = layer(image.reshape(4, 14, 4, 14, 3).transpose(0, 2, 4, 1, 3).reshape(16, -1), "patch_embeddings.projection")
    x = np.vstack([own["cls_token"][0], x]) + own["position_embeddings"][0]
    q, k, v = (
        layer(layer(x, "norm1"), f"attention.attention.{n}").reshape(17, 6, 64) for n in ("query", "key", "value")
    )
    mixed = np.einsum("hab,bhc->ahc", tf.nn.softmax(np.einsum("ahc,bhc->hab", q, k) / 8), v).reshape(17, -1)
    x = x + layer(mixed, "attention.output.dense") * own["layer_scale1.lambda1"]
    x = x + layer(tf.nn.gelu(layer(layer(x, "norm2"), "mlp.fc1")).numpy(), "mlp.fc2") * own["layer_scale2.lambda1"]
    (found,) = tf.nest.flatten(network.get_layer(ENCODER)(image[None]))
    assert found.numpy().reshape(16, -1) == pytest.approx(standard(x)[1:], abs=5e-3)


@pytest.mark.slow
def test_a_transformer_exports_to_both_formats_with_the_runs_scores(parts, tmp_path):
    save_file(dinov2_weights(1), weights := str(tmp_path / "dinov2.safetensors"))
    screen = {"encoder": "dinov2", "pretrained": weights, "blocks": 1, "height": 56, "width": 56, "patches": 64}
    run = tfdefect.train(parts["classes"], model="anomaly", settings={"screen": screen}, out=tmp_path / "run").run
    wanted = [each.findings.score for each in tfdefect.predict(run, parts["classes"] / "test")]
    assert np.ptp(wanted) > 0.1
    for export in tfdefect.export_tflite(run, tmp_path, max_loss=100), tfdefect.export_savedmodel(run, tmp_path / "s"):
        found = [each.findings.score for each in tfdefect.predict(export.path, parts["classes"] / "test")]
        assert found == pytest.approx(wanted, abs=0.05)


@pytest.mark.slow
def test_the_heads_give_the_verdict_of_a_network_that_has_barely_trained(parts, tmp_path):
    data, photos = parts["masks"], find_images([parts["masks"] / "test" / "images"])
    trained = tfdefect.train(data, pretrained="none", epochs=1, settings=HEADS | FEWEST, out=tmp_path / "run")
    spec, figures = tfdefect.load(trained.run).spec, trained.evaluation.as_json()
    assert spec.evidence and spec.gate
    assert len(spec.thresholds.clean_scores) > figures["clean_images"], "training images set the threshold too"
    assert (figures["image_auroc"], figures["escapes"]) == (1, 0)
    wanted = tfdefect.predict(trained.run, photos)
    assert all(each.defects[0].box for each in wanted if each.verdict == "fail")
    for export in (
        tfdefect.export_tflite(trained.run, tmp_path, max_loss=100),
        tfdefect.export_savedmodel(trained.run, tmp_path / "s"),
    ):
        assert [each.verdict for each in tfdefect.predict(export.path, photos)] == [each.verdict for each in wanted]
        levels = [256 * each.findings.score for each in tfdefect.predict(export.path, photos)]
        assert levels != pytest.approx(np.round(levels), abs=1e-4), "scores are not rounded to int8"


@pytest.mark.slow
def test_heads_learn_from_class_folders_too(parts, tmp_path):
    settings = HEADS | {"network.depth": 10, "network.widths": [8, 8], "screen.steps": 200}
    trained = tfdefect.train(parts["classes"], pretrained="none", epochs=1, settings=settings, out=tmp_path / "run")
    assert tfdefect.evaluate(trained.run, parts["classes"], "all").as_json()["image_auroc"] > 0.95
    assert "heads = 3" in (trained.run / "recipe.toml").read_text()


@pytest.mark.slow
def test_heads_that_lose_to_the_network_are_dropped_from_the_run(parts, tmp_path, monkeypatch):
    monkeypatch.setattr(finishing, "FEWEST_TO_OVERRULE", 1)
    monkeypatch.setattr(finishing, "image_auroc", lambda _: 1.0)
    monkeypatch.setattr(finishing, "auroc", lambda bad, good: 1.0 if len(bad) < 10 else 0.94)
    settings = HEADS | FEWEST | {"screen.steps": 2}
    trained = tfdefect.train(parts["masks"], pretrained="none", epochs=1, settings=settings, out=tmp_path / "run")
    inspector = tfdefect.load(trained.run)
    assert (inspector.spec.evidence, inspector.spec.guard, inspector.backend.stages) == (False, 0.5, ("inspect",))
    assert inspector.identity == trained.evaluation.as_json()["inspector"]
    assert inspector.inspect(next((parts["masks"] / "test" / "images").iterdir())).verdict != "error"


def planned(data, monkeypatch, reachable, **changes):
    def find(source):
        if not any(name in source for name in reachable):
            raise TfdefectError(f"{source} could not be downloaded.")

    monkeypatch.setattr(screening, "find_weights", find)
    monkeypatch.setattr(pace, "_multiplications_per_ms", lambda: 5e7)
    recipe, origin = preparation.prepare(changes, data, preparation.read_data(data, changes), None)
    return recipe.screen, " ".join(origin.notes)


@pytest.mark.parametrize("vnni", [False, True])
def test_the_time_allowed_buys_the_strongest_encoder_that_fits(parts, monkeypatch, vnni):
    monkeypatch.setattr(pace, "has_instructions", lambda _: vnni)

    def choice(max_ms, reachable=("dinov2", "mobilenet")):
        screen, notes = planned(parts["boxes"], monkeypatch, reachable, screen={"max_ms": max_ms})
        return screen.encoder, screen.heads, "fastest" in notes

    assert choice(0) == choice(10) == choice(1000, ["mobilenet"]) == ("mobilenet-v2", 3, False)
    assert choice(1000) == ("dinov2", 3, False)
    assert choice(28)[0] == ("dinov2" if vnni else "mobilenet-v2")
    assert choice(0.01) == ("mobilenet-v2", 3, True)


@pytest.mark.parametrize(("reachable", "changes"), [((), {}), (["mobilenet"], {"pretrained": "none"})])
def test_without_weights_the_guard_is_weaker_and_says_so(parts, monkeypatch, reachable, changes):
    screen, notes = planned(parts["boxes"], monkeypatch, reachable, **changes)
    assert (screen.encoder, screen.heads) == ("filters", 0)
    assert "miss more" in notes


def test_only_a_scans_guard_is_shallow_and_it_skips_the_later_layers(parts, monkeypatch):
    def screen(**changes):
        return planned(parts["masks"], monkeypatch, ["mobilenet"], **changes)[0]

    tiles = {"mode": "tiles", "side": 32}
    assert screen(model="cs-model", pretrained="none", screen={"encoder": "mobilenet-v2"}).depth == "full"
    shallow = screen(model="unet", input=tiles)
    assert (shallow.depth, screen(model="anomaly", input=tiles).depth) == ("shallow", "full")
    assert screen(model="unet", input=tiles, screen={"max_ms": 50}).depth == "full"
    network, images = anomaly(1, 1, shallow), tf.random.normal((2, shallow.height, shallow.width, 1))
    for weight in network.weights:
        weight.assign(tf.random.normal(weight.shape, 0, 0.1))
    with tf.GradientTape() as tape:
        novelty = network(images)["novelty"]
    kernels = [network.get_layer(ENCODER).get_layer(f"screen_blocks.{n}.0.conv_pw").kernel.value for n in (2, 3)]
    assert [each is None for each in tape.gradient(novelty, kernels)] == [False, True]
