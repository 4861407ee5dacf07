import json
import shutil
import subprocess
import sys
import time
import tomllib

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from tfdefect_cli.main import main
from tiny import CLASSIFIER, planned

import tfdefect
from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.models.registry import NETWORKS, build_model, fresh_network
from tfdefect.models.weights import get_weights, inherit_weights
from tfdefect.synthetic import write_dataset
from tfdefect.training.planning import preparation
from tfdefect.training.planning.inheritance import inherited

WITHOUT_TENSORFLOW = """
import json, sys
from click.testing import CliRunner
from tfdefect_cli.main import main
results = [CliRunner().invoke(main, arguments) for arguments in json.loads(sys.argv[1])]
assert "tensorflow" not in sys.modules
print(json.dumps([(each.exit_code, each.output) for each in results]))
"""


def test_bad_input_gets_one_message_before_tensorflow_loads(parts, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "notes.txt").write_text("mine")
    shutil.copytree(parts["classes"] / "train" / "good", tmp_path / "clean" / "good")
    shutil.copytree(parts["classes"] / "train" / "stain", tmp_path / "one" / "stain")
    shutil.copytree(parts["masks"], tmp_path / "sizes")
    wrong = next((tmp_path / "sizes" / "train" / "masks").glob("*.png"))
    cv2.imwrite(str(wrong), np.zeros((9, 9), np.uint8))
    (tmp_path / "broken.toml").write_text("[train\n")
    data = str(parts["classes"])
    cases = {
        "nowhere": ["nowhere"],
        "image": ["empty"],
        "no defect to learn from": ["clean", "--model", "rbn-resnet"],
        "two classes": ["one"],
        wrong.name: ["sizes"],
        "Did you mean 'cascade'": [data, "--model", "cascad"],
        "Did you mean 'batch'": [data, "--set", "train.bacth=4"],
        "no recipe key 'network.msca'": [data, "--set", "network.msca=false"],
        "Expected `int`, got `str` - at `network.depth`": [data, "--set", "network.depth=deep"],
        "train.batch": [data, "--set", "train.batch=0"],
        "broken.toml": [data, "--recipe", "broken.toml"],
        "has only classes": [data, "--model", "yolov3"],
        "already exists": [data, "--out", "taken"],
        "not a run folder": [data, "--from", "taken"],
    }
    commands = [["--help"], ["models"], *(["train", *arguments] for arguments in cases.values())]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_TENSORFLOW, json.dumps(commands)], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    (_, usage), (_, models), *refusals = json.loads(done.stdout)
    assert "calibrate" in usage and all(name in models for name in NETWORKS)
    for message, (code, output) in zip(cases, refusals, strict=True):
        assert code == 1 and output.count("Error:") == 1 and message in output.partition("Error:")[2], output
    assert [path.name for path in (tmp_path / "taken").iterdir()] == ["notes.txt"]
    assert not (tmp_path / "saved_models").exists()


@pytest.mark.slow
def test_a_run_holds_its_recipe_and_that_recipe_repeats_it(parts, tmp_path):
    first = tfdefect.train(parts["classes"], epochs=2, seed=3, settings=CLASSIFIER, out=tmp_path / "first").run
    assert {"history.csv", "history.png", "report.html", "logs"} <= {path.name for path in first.iterdir()}
    assert any((first / "logs").glob("events.out.tfevents.*"))
    recipe = tomllib.loads((first / "recipe.toml").read_text())
    assert (recipe["model"], recipe["seed"], recipe["input"]["height"]) == ("rbn-resnet", 3, 64)
    again = tfdefect.train(parts["classes"], recipe=first / "recipe.toml", out=tmp_path / "again").run
    other = tfdefect.train(parts["classes"], recipe=first / "recipe.toml", seed=4, out=tmp_path / "other").run
    assert RunFolder(first).spec().weights == RunFolder(again).spec().weights != RunFolder(other).spec().weights
    assert tfdefect.evaluate(first, parts["classes"], "val").as_json()["optimistic"]
    assert not tfdefect.evaluate(first, parts["classes"]).as_json()["optimistic"]


@pytest.mark.slow
def test_minutes_end_the_run(parts, tmp_path):
    start = time.monotonic()
    run = tfdefect.train(parts["classes"], minutes=0.1, settings=CLASSIFIER, out=tmp_path / "run").run
    assert RunFolder(run).finished
    assert time.monotonic() - start < 60  # generous: the bound itself is measured in benchmarks/


@pytest.mark.slow
def test_fine_tuning_adds_a_class_and_remembers_the_old_images(parts, tmp_path):
    data = shutil.copytree(parts["classes"], tmp_path / "first")
    old = tfdefect.train(data, epochs=1, settings=CLASSIFIER, out=tmp_path / "old").run
    more = write_dataset(tmp_path / "more", 30, (64, 64), seed=1, kinds=["classes"], defects=["pit", "stain"])[
        "classes"
    ]
    new = tfdefect.train(more, parent=old, epochs=1, settings={"train.learning_rate": 1e-9}, out=tmp_path / "new").run
    before, after = RunFolder(old), RunFolder(new)
    assert after.spec().classes == ["scratch", "stain", "pit"]
    assert set(before.spec().seen.trained) < set(after.spec().seen.trained)
    assert after.weights()["classes/kernel"][..., :3] == pytest.approx(before.weights()["classes/kernel"], abs=1e-6)
    assert not any("may forget" in note for note in after.origin().notes)
    with pytest.raises(tfdefect.TfdefectError, match="cannot change"):
        tfdefect.train(more, parent=old, settings={"network.depth": 18}, out=tmp_path / "third")
    shutil.rmtree(data)
    changes = inherited(before, {})
    notes = preparation.prepare(changes, more, preparation.read_data(more, changes, before), before)[1].notes
    assert any("scratch, so the model may forget" in note for note in notes)


@pytest.mark.parametrize(("model", "output"), [("attention-unet", "mask"), ("cs-model", "mask"), ("yolov3", "class8")])
def test_a_new_class_leaves_the_old_outputs_as_they_were(parts, model, output):
    recipe, spec, _ = planned(parts, model)
    old, x = build_model(recipe, spec), np.random.default_rng(0).random((2, 32, 32, 1), "f")
    new = fresh_network(recipe, 1, 3)
    inherit_weights(new, get_weights(old.network), 2, 3, old.pixel_major)
    wanted = old.network(x)[output].numpy()
    assert new(x)[output].numpy()[..., : wanted.shape[-1]] == pytest.approx(wanted, abs=1e-5)


@pytest.mark.slow
def test_the_demo_runs_from_start_to_end(tmp_path):
    result = CliRunner().invoke(main, ["demo", str(tmp_path / "demo"), "--minutes", "0.4"])
    assert result.exit_code == 0, result.output
    assert "tfdefect train YOUR_FOLDER" in result.stdout
    assert any((tmp_path / "demo" / "overlays").iterdir()) and (tmp_path / "demo" / "report.html").exists()
    assert "already exists" in CliRunner().invoke(main, ["demo", str(tmp_path / "demo")]).output
