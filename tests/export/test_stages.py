"""Networks with a gate, a transformer or no defect to learn from, built by hand so that nothing is trained."""

from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from tfdefect.artifacts.description import Input, Spec, Thresholds
from tfdefect.core.defects import Defect
from tfdefect.core.images import write_image
from tfdefect.datasets import load_dataset
from tfdefect.export import conversion, flatbuffers, quantising, sensitivity
from tfdefect.export.correcting import correct
from tfdefect.export.internals import outside_xnnpack
from tfdefect.export.probes import FEWEST_RUN, probe_frames
from tfdefect.export.quantising import Quantiser
from tfdefect.export.savedmodel_backend import SavedModelBackend
from tfdefect.export.signatures import write_saved_model
from tfdefect.inspection import Inspector
from tfdefect.inspection.backends.litert import LiteRTBackend
from tfdefect.layers.precision import float_scope, int8_weights_scope
from tfdefect.layers.resampling import Border

SIZE = Input(32, 32, 1)
FRAMES = np.random.default_rng(0).integers(0, 256, (8, 32, 32, 1), np.uint8)


def model_of(layers, **stages):
    return SimpleNamespace(
        network=SimpleNamespace(weights=[weight for layer in layers for weight in layer.weights]),
        stages=lambda: stages,
        image_spec=lambda batch: tf.TensorSpec((batch, 32, 32, 1), tf.uint8, "image"),
    )


def screened(with_network):
    """A one-block transformer as the gate, and two convolutions as a segmenter."""
    keras.utils.set_random_seed(0)
    patches, norm, mix = keras.layers.Conv2D(64, 8, 8), keras.layers.LayerNormalization(), keras.layers.Dense(192)
    wide, head = keras.layers.Dense(512, "gelu"), keras.layers.Dense(2)
    first, second = keras.layers.Conv2D(8, 3, padding="same", activation="relu"), keras.layers.Conv2D(3, 1)

    def scaled(images):
        with float_scope():
            return tf.cast(images, tf.float32) / 128 - 1

    def gate(images):
        with int8_weights_scope():
            x = tf.reshape(patches(scaled(images)), (-1, 16, 64))
            q, k, v = tf.unstack(tf.transpose(tf.reshape(mix(norm(x)), (-1, 16, 3, 4, 16)), (2, 0, 3, 1, 4)))
            attended = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / 4) @ v
            x += tf.reshape(tf.transpose(attended, (0, 2, 1, 3)), (-1, 16, 64))
            maps = tf.reshape(tf.sigmoid(head(wide(x))), (-1, 4, 4, 2))
            return {"defective": tf.reduce_max(maps[..., 1:], [1, 2]), "novelty": maps[..., :1], "evidence": maps}

    def inspect(images):
        logits = second(first(scaled(images)))
        with float_scope():
            return {"probabilities": tf.nn.softmax(logits)}

    gate(FRAMES), inspect(FRAMES)
    stages = {"inspect": inspect, "gate": gate} if with_network else {"inspect": gate}
    return model_of([patches, norm, mix, wide, head, first, second], **stages)


@pytest.mark.slow
@pytest.mark.parametrize("with_network", [True, False])
def test_a_marked_transformer_gets_int8_weights_and_keeps_float_activations(with_network):
    model, stage = screened(with_network), "gate" if with_network else "inspect"
    quantiser = Quantiser(conversion.convert(model, "int8", FRAMES), list(FRAMES))
    assert len(quantiser.operators) == 2 * with_network
    flatbuffer = next(sensitivity.ever_more_float(quantiser, FRAMES, 1))[1]
    assert len(flatbuffer) < 0.5 * len(quantiser.exact)
    assert not {"FULLY_CONNECTED", "CONV_2D", "BATCH_MATMUL"} & set(outside_xnnpack(flatbuffer))
    interpreter = Interpreter(model_content=flatbuffer)
    graphs = [interpreter.get_tensor_details(number) for number in range(interpreter.num_subgraphs())]
    (tensors,) = (own for own in graphs if any("int8_weights" in each["name"] for each in own))
    shapes = sorted(each["shape"].tolist() for each in tensors if each["dtype"] == np.int8)
    assert shapes == [[2, 512], [64, 8, 8, 1], [192, 64], [512, 64]]
    found, wanted = LiteRTBackend(flatbuffer)(stage, FRAMES), model.stages()[stage](FRAMES)
    for name in "defective", "novelty", "evidence":
        assert 0 < np.abs(found[name] - wanted[name]).max() < 0.02


def separable():
    """Inputs far from zero, and one channel a hundred times the rest, as in a MobileNet."""
    keras.utils.set_random_seed(0)
    first, last = keras.layers.Conv2D(16, 3, activation="relu"), keras.layers.Conv2D(2, 1)
    border, depthwise = Border(1), keras.layers.DepthwiseConv2D(3, 2, activation="relu")

    def inspect(images):
        with float_scope():
            x = tf.cast(images, tf.float32) / 128
        logits = last(depthwise(border(first(x))))
        with float_scope():
            return {"novelty": logits * 2}

    inspect(FRAMES)
    loud = np.where(np.arange(16) == 3, 100, 1).astype("f")
    first.set_weights([np.abs(first.kernel) * loud, first.bias])
    depthwise.set_weights([np.abs(depthwise.kernel), depthwise.bias])
    last.set_weights([last.kernel / loud[:, None], last.bias])
    return model_of([first, depthwise, last], inspect=inspect)


def test_adapting_to_int8_saves_the_weak_channels(monkeypatch):
    calibrated = conversion.convert(separable(), "int8", FRAMES)
    wanted = LiteRTBackend(calibrated)("inspect", FRAMES)["novelty"]

    def error(flatbuffer):
        return np.abs(LiteRTBackend(flatbuffer)("inspect", FRAMES)["novelty"] - wanted).mean()

    adapted = Quantiser(calibrated, list(FRAMES[:4]))()
    work = flatbuffers.count_multiplications(flatbuffers.read(adapted))
    assert +work == {True: (30 * 30 + 15 * 15) * 16 * 9, False: 15 * 15 * 16 * 2}
    for step in "equalise", "correct":
        monkeypatch.setattr(quantising, step, lambda *_: None)
    assert error(adapted) < error(Quantiser(calibrated, [])()) / 3


def test_rounded_weights_keep_the_mean_output():
    calibrated = conversion.convert(separable(), "int8", FRAMES)
    model = flatbuffers.read(calibrated)
    (graph,) = model.subgraphs
    last = [each for each in graph.operators if flatbuffers.is_convolution(model, graph, each)][-1]
    correct(model, graph, [last], [], FRAMES)
    before, after = (
        LiteRTBackend(each)("inspect", FRAMES)["novelty"] for each in (calibrated, flatbuffers.write(model))
    )
    assert np.abs((after - before).mean((0, 1, 2))).max() < np.abs(after - before).mean() / 20


def test_recentring_undoes_a_shift_of_the_channels():
    quantiser = Quantiser(conversion.convert(separable(), "int8", FRAMES), list(FRAMES))
    model, wanted = flatbuffers.read(quantiser()), LiteRTBackend(quantiser.exact)("inspect", FRAMES)["novelty"]
    (graph,) = model.subgraphs
    first = next(each for each in graph.operators if flatbuffers.kind(model, each) in flatbuffers.CONVOLUTIONS)
    model.buffers[graph.tensors[first.inputs[2]].buffer].data = np.full(16, 3000, np.int32).view(np.uint8)
    shifted = flatbuffers.write(model)
    before, after = (
        np.abs(LiteRTBackend(each)("inspect", FRAMES)["novelty"] - wanted).mean()
        for each in (shifted, quantiser.recentred(shifted))
    )
    assert after < before / 2


def test_a_slow_network_is_calibrated_on_fewer_frames_and_a_float_stage_on_one(monkeypatch):
    model = screened(with_network=True)
    stages = {name: conversion.trace(stage, model.image_spec(1)) for name, stage in model.stages().items()}
    for seconds, frames in (60, 8), (-1, FEWEST_RUN):
        monkeypatch.setattr(conversion, "CALIBRATION_SECONDS", seconds)
        assert [name for name, _ in conversion._examples(stages, FRAMES)] == ["inspect"] * frames + ["gate"]


@pytest.mark.parametrize("name", ["scores", "probabilities", "defective", "evidence", "novelty"])
def test_drift_is_seen_in_every_output_that_decides(name):
    rng = np.random.default_rng(0)
    shapes = {"scores": (1, 2), "defective": (1, 1), "novelty": (1, 4, 4, 1), "evidence": (1, 4, 4, 2)}
    exact = [{key: rng.random(shape) for key, shape in (shapes | {"probabilities": (1, 4, 4, 3)}).items()}] * 20
    assert sensitivity.drift(exact, exact) == 0
    assert sensitivity.drift([row | {name: row[name] / 2} for row in exact], exact) > sensitivity.DRIFT_PER_POINT


@pytest.mark.parametrize("tiled", [False, True])
def test_good_parts_alone_give_frames_with_marks(parts, tiled):
    clean = [sample for sample in load_dataset(parts["masks"]).samples if not sample.defects]
    frames = probe_frames(clean, Input(48, 48, 1, tiled=tiled), 16)
    assert np.shape(frames) == (16, 48, 48, 1) and frames[0].dtype == np.uint8
    plain, marked = frames[1::4], frames[::4] + frames[2::4] + frames[3::4]
    assert np.ptp(marked) > np.ptp(plain)


def test_tiles_are_cut_where_the_defects_are(tmp_path):
    pixels = np.zeros((200, 900, 1), np.uint8)
    pixels[150:153, 700:703] = 200
    write_image(tmp_path / "scan.png", pixels)
    sample = SimpleNamespace(path=tmp_path / "scan.png", labels=["pit"], defects=[Defect("pit", (700, 150, 703, 153))])
    assert all(frame.max() > 180 for frame in probe_frames([sample], Input(32, 32, 1, tiled=True), 16))


@pytest.mark.slow
def test_a_saved_model_gives_both_stages_and_holds_no_gate(tmp_path):
    model, folder = screened(with_network=True), tmp_path / "模型 [1]"
    thresholds = Thresholds({"scratch": 1.0, "stain": 1.0})
    spec = Spec(
        network="fake",
        task="segment",
        classes=["scratch", "stain"],
        input=SIZE,
        thresholds=thresholds,
        gate=1,
        evidence=True,
    )
    write_saved_model(model, spec, folder)
    backend = SavedModelBackend(folder)
    whole = {name: each.numpy() for name, each in backend._model.signatures["serving_default"](image=FRAMES).items()}
    assert set(whole) == {"probabilities", "defective", "novelty", "evidence", "mask", "scores"}
    assert whole["scores"].max(1) == pytest.approx(whole["defective"][:, 0])
    assert whole["probabilities"] == pytest.approx(model.stages()["inspect"](FRAMES)["probabilities"].numpy(), abs=1e-5)
    lowered = spec.with_thresholds(Thresholds({"scratch": 0.1, "stain": 0.1}))
    assert [Inspector(each, backend).inspect(FRAMES[0]).verdict for each in (spec, lowered)] == ["pass", "fail"]


@pytest.mark.parametrize("bits", [8, 12])
def test_the_first_few_frames_span_the_cameras_range_whatever_the_labels_show(parts, bits):
    stained = [sample for sample in load_dataset(parts["masks"]).samples if sample.labels == ["stain"]]
    frames = probe_frames(stained, Input(48, 48, 1, bits), 16)[:FEWEST_RUN]
    assert np.max(frames[:3]) < np.max(frames) == 2**bits - 1 and np.min(frames) == 0
