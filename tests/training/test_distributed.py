import json
import os
import socket
import subprocess
import sys
import time

import pytest
from tiny import CLASSIFIER, SHALLOW, UNSCREENED

from tfdefect.artifacts.run_folder import RunFolder

pytestmark = pytest.mark.slow
SCRIPT = """
import json, sys
import numpy as np, tensorflow as tf
import tfdefect
from tfdefect.training.descent.loop import Loop

data, out, model, devices, settings = json.loads(sys.argv[1])
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * devices
)
run = Loop.run

def reporting(loop, *arguments):
    run(loop, *arguments)
    strategy, last = loop.learner.strategy, loop.learner.model.network.trainable_weights[-1].value
    copies = [each.numpy().tolist() for each in strategy.experimental_local_results(last)]
    print(json.dumps([type(strategy).__name__, strategy.num_replicas_in_sync, loop.position.step, copies]))

Loop.run = reporting
try:
    tfdefect.train(data, model=model, settings=settings, out=out, resume=True)
except tfdefect.TfdefectError as error:
    sys.exit(str(error))
"""


def start(data, out, model, devices, settings, **environment):
    arguments = json.dumps([str(data), str(out), model, devices, settings])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", SCRIPT, arguments], env=os.environ | environment, text=True, **pipes)


def outcome(process):
    try:
        out, errors = process.communicate(timeout=180)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return json.loads(out)


def test_two_devices_keep_equal_weights(parts, tmp_path):
    settings = SHALLOW["yolov3"] | UNSCREENED | {"epochs": 2, "train.batch": 4}
    process = start(parts["boxes"], tmp_path / "run", "yolov3", 2, settings)
    name, replicas, steps, (first, second) = outcome(process)
    assert (name, replicas, steps) == ("MirroredStrategy", 2, 8)
    assert first == second and len(set(first)) > 1
    assert RunFolder(tmp_path / "run").finished


def test_two_machines_resume_after_one_is_killed(parts, tmp_path):
    folder, settings = RunFolder(tmp_path / "run"), CLASSIFIER | {"epochs": 40, "train.checkpoint_seconds": 0}

    def cluster():
        with socket.socket() as first, socket.socket() as second:
            for each in first, second:
                each.bind(("127.0.0.1", 0))
            workers = [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]
        configs = [json.dumps({"cluster": {"worker": workers}, "task": {"type": "worker", "index": i}}) for i in (0, 1)]
        return [start(parts["classes"], folder.path, "rbn-resnet", 1, settings, TF_CONFIG=each) for each in configs]

    chief, worker = cluster()
    try:
        deadline = time.monotonic() + 120
        while not folder.checkpoint_file.exists() and chief.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        worker.kill()
        assert "--resume" in chief.communicate(timeout=180)[1]
    finally:
        chief.kill()
    assert chief.returncode == 1 and not folder.finished
    first, second = map(outcome, cluster())
    assert first == second and first[:3] == ["CollectiveAllReduceStrategy", 2, 80]
    assert folder.finished
