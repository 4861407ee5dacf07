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
from click.testing import CliRunner
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tfdefect_cli.main import main
from tiny import CLASSIFIER, UNSCREENED

import tfdefect
from tfdefect.artifacts import model_files
from tfdefect.artifacts.description import Thresholds
from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.core.images import read_image
from tfdefect.export import proving, sensitivity
from tfdefect.export.conversion import convert
from tfdefect.export.quantising import Quantiser
from tfdefect.export.source import open_source
from tfdefect.models.backend import load_model
from tfdefect.models.recipe import stored_recipe
from tfdefect.models.registry import build_model
from tfdefect.synthetic import write_dataset

pytestmark = pytest.mark.slow
PLAIN = CLASSIFIER | UNSCREENED
EXAMPLE = Path(__file__).parents[2] / "examples" / "litert_only.py"


@pytest.fixture(scope="module")
def run(parts, tmp_path_factory):
    return tfdefect.train(parts["classes"], epochs=40, settings=PLAIN, out=tmp_path_factory.mktemp("a") / "run").run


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


def encoded(url, extension, image):
    content = base64.b64encode(cv2.imencode(extension, image)[1]).decode()
    return post(url, {"signature_name": "encoded", "instances": [{"b64": content}]})["predictions"][0]["scores"]


def refusal(url, extension, image):
    with pytest.raises(urllib.error.HTTPError) as caught:
        encoded(url, extension, image)
    return json.load(caught.value)["error"]


def test_export_reports_both_models_and_replaces_nothing(run, int8):
    assert int8.figures["export"].megabytes == int8.path.stat().st_size / 1e6
    text = int8.as_text()
    assert all(word in text for word in ("original", "accuracy", " ms", "Good stopped", "Before", "After"))
    assert "XNNPACK" not in text and text.endswith(int8.conclusion.as_text())
    before, after = (model_files.read_spec(each).thresholds.fail for each in (run, int8.path))
    assert int8.thresholds == {label: (before[label], after[label]) for label in before}
    assert after == pytest.approx(before, abs=0.05)
    with pytest.raises(tfdefect.TfdefectError, match="already exists"):
        tfdefect.export_tflite(run, int8.path)


def test_the_stem_and_batch_norms_are_folded(int8):
    names = [each["op_name"] for each in Interpreter(str(int8.path))._get_ops_details() if each["op_name"] != "RESHAPE"]
    first = names.index("CONV_2D")
    assert names[first : first + 3] == ["CONV_2D", "PAD", "MAX_POOL_2D"]


def test_a_stem_of_the_papers_width_converts_to_int8(run, photo):
    recipe, spec = stored_recipe(RunFolder(run)), RunFolder(run).spec()
    recipe.network.stem_width = 32
    quantiser = Quantiser(convert(build_model(recipe, spec), "int8", frames := [read_image(photo)]), frames)
    names = [each["op_name"] for each in Interpreter(model_content=quantiser())._get_ops_details()]
    assert "TRANSPOSE" not in names[: names.index("CONV_2D")], "its kernel is a constant"


def test_every_operator_can_be_kept_in_float(run, photo):
    quantiser = Quantiser(convert(load_model(RunFolder(run)), "int8", frames := [read_image(photo)]), frames)
    tensors = Interpreter(model_content=quantiser(quantiser.operators)).get_tensor_details()
    assert np.int8 not in {each["dtype"] for each in tensors}


@pytest.mark.parametrize("refusals", [1, 99])
def test_sensitive_layers_stay_float_or_nothing_is_written(run, tmp_path, monkeypatch, refusals):
    faults = iter(["loses 9.0 points of accuracy"] * refusals)
    monkeypatch.setattr(proving, "shortfall", lambda *_: next(faults, None))
    monkeypatch.setattr(sensitivity, "SECTIONS", 3)
    if refusals == 99:
        with pytest.raises(tfdefect.TfdefectError, match=r"loses 9\.0 points.*nothing was written"):
            tfdefect.export_tflite(run, tmp_path)
        assert not list(tmp_path.iterdir())
    else:
        exported = tfdefect.export_tflite(run, tmp_path, verbose=True)
        assert "stay in float32" in exported.as_text() and "XNNPACK" in exported.as_text()
        interpreter = Interpreter(str(exported.path))
        types = {each["index"]: each["dtype"] for each in interpreter.get_tensor_details()}
        convolutions = [each for each in interpreter._get_ops_details() if each["op_name"] == "CONV_2D"]
        assert {types[each["outputs"][0]] for each in convolutions} == {np.int8, np.float32}


def test_a_calibration_outlives_the_next_export_and_a_runs_is_carried_whole(run, int8, saved, parts, tmp_path):
    (rules := tmp_path / "rules.toml").write_text("[classes.stain]\nignore = true\n")
    band = Thresholds({"scratch": 0.8, "stain": 0.7}, {"scratch": 0.3}, 0.01, 0.05, rules={"classes": {}})
    file, version = Path(shutil.copy(int8.path, tmp_path)), shutil.copytree(saved.path, tmp_path / "served" / "1")
    run_copy = shutil.copytree(run, tmp_path / "run")
    for each in file, version:
        model_files.write_spec(each, model_files.read_spec(each).with_thresholds(band))

    def export(run, kind, out, *options):
        done = CliRunner().invoke(main, list(map(str, ["export", run, "--format", kind, "--out", out, *options])))
        assert done.exit_code == 0, done.output
        return done.stdout, model_files.read_spec(out)

    text, spec = export(run, "tflite", file, "--force", "--rules", rules, "--max-loss", 100)
    assert "Kept what" in text and "other rules" in text and spec.rules["classes"]["stain"]["ignore"]
    assert spec.thresholds == band
    text, spec = export(run, "savedmodel", version.parent)
    assert spec.thresholds == band and sorted(each.name for each in version.parent.iterdir()) == ["1", "2"]
    limited = tfdefect.calibrate(run_copy, parts["classes"], max_overkill=0.3, rules=rules)
    assert (
        export(run_copy, "tflite", file, "--force", "--precision", "float32", "--drop-calibration")[1].thresholds
        == limited
    )


def test_the_images_may_lie_in_several_folders(run, int8, parts, tmp_path):
    folders = [
        shutil.copytree(parts["classes"] / split, tmp_path / name) for split, name in (("train", "a"), ("val", "b"))
    ]
    assert tfdefect.export_tflite(run, tmp_path, "float16", data=folders).images == int8.images


@pytest.mark.parametrize("kinds", [["good"], ["scratch", "stain"]])
def test_a_run_tuned_on_one_kind_of_part_is_exported_with_its_parents_images(run, tmp_path, kinds):
    made = write_dataset(tmp_path / "made", 16, (64, 64), seed=1, kinds=["classes"], defects=["scratch", "stain"])
    for kind in kinds:
        shutil.copytree(made["classes"] / "train" / kind, tmp_path / "more" / kind)
    tuned = tfdefect.train(tmp_path / "more", parent=run, epochs=1, out=tmp_path / "tuned").run
    seen, source = RunFolder(tuned).spec().seen, open_source(tuned, None, None, needs_images=True)
    assert sorted(each.digest for each in source.training) == seen.trained
    assert set(RunFolder(run).spec().seen.trained) < set(seen.trained)
    assert tfdefect.export_tflite(tuned, tmp_path, max_loss=100).images == len(seen.tuned)


def test_only_int8_needs_training_images_with_defects(run, parts, tmp_path):
    good = tmp_path / "good parts"
    for split in "train", "val":
        shutil.copytree(parts["classes"] / split / "good", good / split / "good")
    with pytest.raises(tfdefect.TfdefectError, match="lacks the training images"):
        tfdefect.export_tflite(run, tmp_path, data=good)
    exported = tfdefect.export_tflite(run, tmp_path, "float32", data=good)
    assert exported.images == len(list((good / "val" / "good").iterdir()))
    assert exported.figures["export"].escapes is None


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


def test_a_version_holds_warm_up_requests(saved):
    records = tf.data.TFRecordDataset(saved.path / "assets.extra" / "tf_serving_warmup_requests")
    requests = [PredictionLog.FromString(each.numpy()).predict_log.request for each in records]
    assert saved.path.name == "1" and {each.model_spec.signature_name: list(each.inputs) for each in requests} == {
        "serving_default": ["image"],
        "encoded": ["image_bytes"],
        "encoded_inspect": ["image_bytes"],
    }
    assert "MODEL_NAME=my-line" in saved.as_text() and "curl" in saved.as_text()


def test_a_plain_rest_client_gets_scores_and_current_thresholds(saved, parts, photo, serve, tmp_path):
    folder = shutil.copytree(saved.path, tmp_path / "1")
    fitted = tfdefect.calibrate(folder, parts["classes"], escape_cost=50, force=True)
    url, pixels = serve(folder), read_image(photo)
    (description,) = post(url, {"signature_name": "describe", "instances": [0]})["predictions"]
    assert json.loads(description)["thresholds"]["fail"] == fitted.fail

    wanted = post(url, {"inputs": {"image": [pixels.tolist()]}})["outputs"]["scores"][0]
    for extension, image in (".png", pixels), (".bmp", pixels), (".png", pixels.repeat(2, 0).repeat(2, 1).repeat(3, 2)):
        assert encoded(url, extension, image) == pytest.approx(wanted, abs=0.02)
    assert encoded(url, ".jpg", pixels) == pytest.approx(wanted, abs=0.1)
    assert "too large" in refusal(url, ".png", np.zeros((900, 900), np.uint8))
    assert "takes 8-bit" in refusal(url, ".png", pixels.astype(np.uint16))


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
    run = tfdefect.train(data, epochs=2, settings=PLAIN, out=tmp_path / "run").run
    file = tfdefect.export_tflite(run, tmp_path, max_loss=100).path
    assert model_files.read_spec(file).input.bits == 12
    assert Interpreter(str(file)).get_input_details()[0]["dtype"] == np.int32
    wanted = [each.findings.score for each in tfdefect.predict(run, data / "test")]
    url = serve(tfdefect.export_savedmodel(run, tmp_path / "served").path)
    assert "takes 16-bit" in refusal(url, ".png", np.zeros((64, 64), np.uint8))
    assert "beyond 12 bits" in refusal(url, ".png", np.full((64, 64), 30000, np.uint16))
    for export, tolerance in (file, 0.05), (url, 1e-4):
        assert [each.findings.score for each in tfdefect.predict(export, data / "test")] == pytest.approx(
            wanted, abs=tolerance
        )
