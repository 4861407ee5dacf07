import base64
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import cv2
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from tiny import CLASSIFIER

import tfdefect
from tfdefect.artifacts import model_files
from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.core.images import read_image
from tfdefect.export import proving
from tfdefect.export.comparison import Trial, shortfall
from tfdefect.export.conversion import Quantiser, convert
from tfdefect.inspection import Inspector
from tfdefect.models.backend import load_model

EXAMPLE = Path(__file__).parents[2] / "examples" / "litert_only.py"


@pytest.fixture(scope="module")
def run(parts, tmp_path_factory):
    return tfdefect.train(
        parts["classes"], epochs=40, settings=CLASSIFIER, out=tmp_path_factory.mktemp("a") / "run"
    ).run


@pytest.fixture(scope="module")
def int8(run):
    return tfdefect.export_tflite(run, run.parent / "model.tflite", max_loss=100)


@pytest.fixture(scope="module")
def saved(run):
    return tfdefect.export_savedmodel(run, run.parent / "my line")


@pytest.fixture
def photo(parts):
    return sorted((parts["classes"] / "test" / "stain").iterdir())[0]


def post(url, body):
    with urllib.request.urlopen(f"{url}:predict", json.dumps(body).encode()) as answer:
        return json.load(answer)


def test_export_reports_both_models_and_replaces_nothing(run, int8):
    assert int8.figures["export"].megabytes == int8.path.stat().st_size / 1e6
    assert all(word in int8.as_text() for word in ("original", "accuracy", " ms", "XNNPACK"))
    with pytest.raises(tfdefect.TfdefectError, match="already exists"):
        tfdefect.export_tflite(run, int8.path)


def test_the_stem_and_batch_norms_are_folded(int8):
    names = [each["op_name"] for each in Interpreter(str(int8.path))._get_ops_details() if each["op_name"] != "RESHAPE"]
    first = names.index("CONV_2D")
    assert names[first : first + 3] == ["CONV_2D", "PAD", "MAX_POOL_2D"]


def test_every_operator_can_be_kept_in_float(run, photo):
    quantiser = Quantiser(convert(load_model(RunFolder(run)), "int8", [read_image(photo)]))
    tensors = Interpreter(model_content=quantiser(quantiser.operators)).get_tensor_details()
    assert np.int8 not in {each["dtype"] for each in tensors}


@pytest.mark.parametrize("refusals", [3, 99])
def test_sensitive_layers_stay_float_or_nothing_is_written(run, tmp_path, monkeypatch, refusals):
    faults = iter(["loses 9.0 points of accuracy"] * refusals)
    monkeypatch.setattr(proving, "shortfall", lambda *_: next(faults, None))
    if refusals == 99:
        with pytest.raises(tfdefect.TfdefectError, match=r"loses 9\.0 points.*nothing was written"):
            tfdefect.export_tflite(run, tmp_path)
        assert not list(tmp_path.iterdir())
    else:
        exported = tfdefect.export_tflite(run, tmp_path)
        assert "stay in float32" in exported.as_text()
        interpreter = Interpreter(str(exported.path))
        types = {each["index"]: each["dtype"] for each in interpreter.get_tensor_details()}
        convolutions = [each for each in interpreter._get_ops_details() if each["op_name"] == "CONV_2D"]
        assert {types[each["outputs"][0]] for each in convolutions} == {np.int8, np.float32}


@pytest.mark.parametrize(("wrong", "fault"), [(0, None), (2, None), (5, "more defective images pass")])
def test_only_one_or_two_images_are_put_down_to_chance(run, parts, wrong, fault):
    samples = [each for each in tfdefect.datasets.load_dataset(parts["classes"]).samples if each.defects]
    spec = model_files.read_spec(run)

    def trial(misses):
        answers = {
            read_image(s.path).tobytes(): (i >= misses) * np.eye(2)[spec.classes.index(s.labels[0])]
            for i, s in enumerate(samples)
        }

        def backend(_, images):
            return {"scores": np.array([answers[image.tobytes()] for image in images], "f")}

        backend.stages, backend.batch, backend.workers = ("inspect",), 1, 1
        return Trial.of(Inspector(spec, backend), samples)

    found = shortfall(trial(0), trial(wrong), 1.0)
    assert fault in found if fault else found is None


def test_moved_images_are_needed_only_for_int8(run, parts, tmp_path):
    moved = Path(shutil.copytree(run, tmp_path / "run"))
    (moved / "origin.json").write_text(json.dumps(json.loads((run / "origin.json").read_text()) | {"data": "gone"}))
    with pytest.raises(tfdefect.TfdefectError, match="--data"):
        tfdefect.export_tflite(moved, tmp_path)
    (rules := tmp_path / "rules.toml").write_text("[classes.stain]\nignore = true\n")
    exported = tfdefect.export_tflite(moved, tmp_path, "float32", rules=rules)
    assert not exported.figures and model_files.read_spec(exported.path).rules["classes"]["stain"]["ignore"]


def test_the_litert_example_agrees(int8, photo):
    python = Path(os.environ.get("TFDEFECT_DEVICE_VENV", sys.prefix)) / "bin" / "python"
    label, score, verdict = subprocess.check_output([python, EXAMPLE, int8.path, photo], text=True).split()
    (wanted,) = tfdefect.predict(int8.path, photo)
    assert (label, verdict) == (wanted.findings.defects[0].label, wanted.verdict)
    assert float(score) == pytest.approx(wanted.findings.score, abs=1e-4)
    assert len(EXAMPLE.read_text().splitlines()) <= 20


@pytest.mark.skipif("TFDEFECT_DEVICE_VENV" not in os.environ, reason=".ci/run makes a venv without TensorFlow")
def test_a_device_evaluates_and_benchmarks_without_tensorflow(int8, run, parts, photo, tmp_path):
    def device(program, *arguments):
        command = [Path(os.environ["TFDEFECT_DEVICE_VENV"]) / "bin" / program, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert device("python", "-c", "import tensorflow").returncode == 1
    figures = device("tfdefect", "evaluate", int8.path, parts["classes"], "--json", "--report", "report.html")
    assert (
        json.loads(figures.stdout)["accuracy"] == tfdefect.evaluate(int8.path, parts["classes"]).as_json()["accuracy"]
    )
    assert json.loads(device("tfdefect", "benchmark", int8.path, photo, "--json").stdout)["median_ms"] > 0
    for refused in ["predict", run, photo], ["train", parts["classes"]], ["export", run, "--format", "tflite"]:
        errors = device("tfdefect", *refused).stderr
        assert "TensorFlow" in errors and "Traceback" not in errors


def test_versions_count_up_and_hold_warm_up_requests(run, saved):
    assert saved.path.name == "1" and tfdefect.export_savedmodel(run, saved.path.parent).path.name == "2"
    assert sorted(each.name for each in saved.path.parent.iterdir()) == ["1", "2"]
    records = [
        each.numpy() for each in tf.data.TFRecordDataset(saved.path / "assets.extra" / "tf_serving_warmup_requests")
    ]
    assert b"serving_default" in records[0] and b"image_bytes" in records[1]
    assert "MODEL_NAME=my-line" in saved.as_text() and "curl" in saved.as_text()


def test_a_plain_rest_client_gets_scores_and_current_thresholds(saved, parts, photo, serve, tmp_path):
    folder = shutil.copytree(saved.path, tmp_path / "1")
    fitted = tfdefect.calibrate(folder, parts["classes"], escape_cost=50)
    url, pixels = serve(folder), read_image(photo)
    (description,) = post(url, {"signature_name": "describe", "instances": [0]})["predictions"]
    assert json.loads(description)["thresholds"]["fail"] == fitted.fail

    def encoded(extension, image):
        content = base64.b64encode(cv2.imencode(extension, image)[1]).decode()
        return post(url, {"signature_name": "encoded", "instances": [{"b64": content}]})["predictions"][0]["scores"]

    wanted = post(url, {"inputs": {"image": [pixels.tolist()]}})["outputs"]["scores"][0]
    for extension, image in (".png", pixels), (".bmp", pixels), (".png", pixels.repeat(2, 0).repeat(2, 1).repeat(3, 2)):
        assert encoded(extension, image) == pytest.approx(wanted, abs=0.02)
    assert encoded(".jpg", pixels) == pytest.approx(wanted, abs=0.1)
    with pytest.raises(urllib.error.HTTPError):
        encoded(".png", np.zeros((900, 900), np.uint8))


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="needs the real TF Serving")
def test_the_real_server(saved, photo):
    with socket.socket() as rest, socket.socket() as grpc:
        for each in rest, grpc:
            each.bind(("127.0.0.1", 0))
        ports = rest.getsockname()[1], grpc.getsockname()[1]
    options = [
        f"--rest_api_port={ports[0]}",
        f"--port={ports[1]}",
        "--model_name=m",
        f"--model_base_path={saved.path.parent}",
    ]
    with subprocess.Popen(["tensorflow_model_server", *options]) as server:
        try:
            for _ in range(30):
                (found,) = tfdefect.predict(f"http://127.0.0.1:{ports[0]}/v1/models/m", photo)
                if found.findings:
                    break
                time.sleep(1)
        finally:
            server.kill()
    assert found.findings.score == pytest.approx(tfdefect.predict(saved.path, photo)[0].findings.score, abs=1e-3)


def test_a_twelve_bit_model_keeps_the_depth_in_every_export(parts, serve, tmp_path):
    data = Path(shutil.copytree(parts["classes"], tmp_path / "deep"))
    for path in data.rglob("*.png"):
        cv2.imwrite(str(path), read_image(path).astype(np.uint16) * 16 + 5)
    run = tfdefect.train(data, epochs=5, settings=CLASSIFIER, out=tmp_path / "run").run
    file = tfdefect.export_tflite(run, tmp_path, max_loss=100).path
    assert model_files.read_spec(file).input.bits == 12
    assert Interpreter(str(file)).get_input_details()[0]["dtype"] == np.uint16
    wanted = [each.findings.score for each in tfdefect.predict(run, data / "test")]
    for export, tolerance in (file, 0.05), (serve(tfdefect.export_savedmodel(run, tmp_path / "served").path), 1e-4):
        assert [each.findings.score for each in tfdefect.predict(export, data / "test")] == pytest.approx(
            wanted, abs=tolerance
        )
