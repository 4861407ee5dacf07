"""Every network goes through training, a reload, both formats and prediction, and all back ends agree."""

import functools
import json
import os
import subprocess
import urllib.request

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from tiny import SHALLOW, UNSCREENED, data_for

import tfdefect
from tfdefect.core.images import find_images, read_image
from tfdefect.export import comparison, proving, source
from tfdefect.layers.precision import scope_of
from tfdefect.models.registry import NETWORKS

OTHER_PRECISIONS = {
    "rbn-resnet": {"float32": 1e-3},
    "seg-classifier": {"float32": 1e-3, "float16": 0.03},
    "mask-rcnn": {"float32": 1e-3},
}
"""All share one converter, so a few networks stand for the rest. With how far their scores may move."""
GUARDED = {"rbn-resnet", "cs-model", "cascade", "yolov3", "mask-rcnn", "anomaly"}
"""One network of each task, and the one with a gate of its own."""


def assert_agree(found, wanted, tolerance):
    assert found.findings, found.reasons
    assert found.findings.score == pytest.approx(wanted.findings.score, abs=tolerance)
    # Candidates of nearly equal score may swap places, so each strong one is looked for among all.
    for defect in wanted.findings.defects[:2]:
        twins = [
            each
            for each in found.findings.defects
            if each.label == defect.label and abs(each.score - defect.score) < tolerance
        ]
        assert any(each.box is None or np.abs(np.subtract(each.box, defect.box)).max() <= 1 for each in twins)


@pytest.fixture(autouse=True)
def spare_work(monkeypatch):
    """The exports of one run share its network and its trace, and are not timed."""
    models, load = {}, source.load_model
    monkeypatch.setattr(
        source, "load_model", lambda run: models.get(run.path) or models.setdefault(run.path, load(run))
    )
    monkeypatch.setattr(proving, "KerasBackend", functools.cache(proving.KerasBackend))
    monkeypatch.setattr(comparison.Trial, "median_ms", lambda _: 1.0)


@pytest.mark.slow
@pytest.mark.parametrize("model", NETWORKS)
def test_contract(parts, serve, tmp_path, model):
    data = data_for(parts, model)
    photos = [path for path in find_images([data / "test"]) if path.parent.name != "masks"]
    settings = SHALLOW[model] | {"train.batch": 4} | ({} if model in GUARDED else UNSCREENED)
    trained = tfdefect.train(data, model=model, pretrained="none", epochs=2, settings=settings, out=tmp_path / "run")
    wanted = tfdefect.predict(trained.run, photos)
    assert all(each.verdict != "error" for each in wanted)
    assert len({each.findings.score for each in wanted}) > 1
    assert wanted[0].inspector == trained.evaluation.as_json()["inspector"]

    saved = tfdefect.export_savedmodel(trained.run, tmp_path / "served").path
    url, tolerances = serve(saved), {"int8": 0.15} | OTHER_PRECISIONS.get(model, {})
    files = {name: tfdefect.export_tflite(trained.run, tmp_path, name, max_loss=100).path for name in tolerances}
    for export in [url, files["float32"]] if "float32" in files else [url]:
        for found, original in zip(tfdefect.predict(export, photos), wanted, strict=True):
            assert_agree(found, original, 1e-3)
    for precision, tolerance in tolerances.items():
        scores = [each.findings.score for each in tfdefect.predict(files[precision], photos)]
        assert scores == pytest.approx([each.findings.score for each in wanted], abs=tolerance)

    with urllib.request.urlopen(f"{url}/metadata") as answer:
        signatures = json.load(answer)["metadata"]["signature_def"]["signature_def"]
    assert set(signatures) >= {"serving_default", "encoded", "describe", "inspect", "encoded_inspect"}
    for ports in (each[side] for each in signatures.values() for side in ("inputs", "outputs")):
        assert {port["tensor_shape"]["dim"][0]["size"] for port in ports.values()} == {"-1"}

    interpreter = Interpreter(str(files["int8"]))
    interpreter.allocate_tensors()
    image = read_image(photos[0])[None]
    assert interpreter.get_signature_runner("inspect").get_input_details()["image"]["dtype"] == image.dtype == np.uint8
    tensors = {each["index"]: each for each in interpreter.get_tensor_details()}
    assert all((each["shape_signature"] >= 0).all() for each in tensors.values())
    operators = interpreter._get_ops_details()
    assert not [each for each in operators if each["op_name"].startswith(("Flex", "CUSTOM", "WHILE"))]
    convolved = [tensors[each["outputs"][0]] for each in operators if each["op_name"] == "CONV_2D"]
    types = {each["dtype"] for each in convolved if not scope_of(each["name"])}
    assert convolved and types == {np.int8}
    rounded = [each for each in operators if tensors[each["outputs"][0]]["dtype"] == np.int8]
    assert {each["op_name"] for each in rounded if scope_of(tensors[each["outputs"][0]]["name"])} <= {"QUANTIZE"}

    if device := os.environ.get("TFDEFECT_DEVICE_VENV"):
        line = subprocess.check_output([f"{device}/bin/tfdefect", "predict", files["int8"], photos[0], "--json"])
        assert json.loads(line)["score"] == pytest.approx(
            tfdefect.load(files["int8"]).inspect(photos[0]).findings.score, abs=1e-3
        )
