"""The whole loop, by the commands that a user types."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner
from inspection.inspection_fakes import write_tflite
from line_helpers import BAD, free_port, running, until
from tfdefect_cli.main import main
from tiny import CLASSIFIER

from tfdefect.synthetic import write_dataset

pytestmark = pytest.mark.slow
TINY = [word for key, value in (CLASSIFIER | {"screen.encoder": "off"}).items() for word in ("--set", f"{key}={value}")]


def tfdefect(*arguments):
    done = CliRunner().invoke(main, list(map(str, arguments)))
    assert done.exit_code == 0, done.output
    return done.stdout


def test_serve_review_fine_tune_compare_and_swap(parts, tmp_path):
    old, new, live, camera, reviewed = (tmp_path / name for name in ("old", "new", "line.tflite", "camera", "reviewed"))
    looks = {"size": (64, 64), "kinds": ["classes"], "defects": ["stain", "pit"], "defect_size": 18}
    today, tomorrow = (write_dataset(tmp_path / str(seed), 24, seed=seed, **looks)["classes"] for seed in (1, 2))
    tfdefect("train", parts["classes"], "--epochs", 1, "--pretrained", "none", *TINY, "--out", old)
    tfdefect("export", old, "--format", "tflite", "--precision", "float32", "--out", live)
    camera.mkdir()
    with running(tmp_path, live, watch=camera, keep_passes=1) as line:
        truth = {Path(shutil.copy(file, camera)).stem: file.parent.name for file in today.rglob("*.png")}
        first = line.wait_for(24)[0]
        for _ in truth:
            record = line.client.get("/queue").json()["next"]
            label = truth[record["part_id"]]
            assert line.review(record["id"], "good" if label == "good" else "bad", label).status_code == 200
        assert "8 good, 8 pit, 8 stain" in tfdefect("records", line.folder, "--dataset", reviewed)

        tfdefect("train", reviewed, "--from", old, "--epochs", 1, "--out", new)
        comparison = json.loads(tfdefect("compare", old, new, tomorrow, "--json"))
        assert comparison["images"] == 24 and comparison["outcome"]
        tfdefect("export", new, "--format", "tflite", "--precision", "float32", "--out", tmp_path / "new.tflite")
        (tmp_path / "new.tflite").replace(live)

        until(lambda: line.client.get("/health").json()["inspector"] != first["inspector"])
        last = line.post(Path(first["image"]).read_bytes()).json()
        expected = json.loads(tfdefect("predict", live, first["image"], "--json"))
        assert (last["id"], last["inspector"], last["score"]) == (25, expected["inspector"], expected["score"])
        assert "pit" in last["class_scores"] and "pit" not in first["class_scores"]


@pytest.mark.skipif("TFDEFECT_DEVICE_VENV" not in os.environ, reason=".ci/run makes the device install")
def test_the_line_runs_on_a_device_install(tmp_path):
    command, port = Path(os.environ["TFDEFECT_DEVICE_VENV"], "bin", "tfdefect"), free_port()
    arguments = [command, "serve", write_tflite(tmp_path / "model.tflite"), "--port", str(port)]
    with (
        subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as service,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):
        try:
            assert "Serving at" in service.stderr.readline()
            assert client.post("/inspect", content=BAD).json()["verdict"] == "fail"
            assert all(client.get(path).status_code == 200 for path in ("/", "/docs", "/records/1/picture"))
        finally:
            service.terminate()
    assert b"scratch" in subprocess.check_output([command, "records", "records"], cwd=tmp_path)
