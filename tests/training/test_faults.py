import errno
import multiprocessing
import os
import random
import signal
import time
from contextlib import suppress

import pytest
from tiny import CLASSIFIER, UNSCREENED

import tfdefect
from tfdefect.artifacts.run_folder import RunFolder, read_arrays
from tfdefect.training.descent.learner import Learner

SETTINGS = CLASSIFIER | UNSCREENED | {"train.checkpoint_seconds": 0}


def train(data, out, epochs=40):
    with suppress(KeyboardInterrupt):
        tfdefect.train(data, epochs=epochs, settings=SETTINGS, out=out, resume=True)


def stamp(file):
    return file.stat().st_mtime_ns if file.exists() else None


@pytest.mark.slow
def test_a_run_killed_twenty_times_ends_like_one_left_alone(parts, tmp_path):
    context, rng, folder = multiprocessing.get_context("forkserver"), random.Random(0), RunFolder(tmp_path / "killed")
    context.set_forkserver_preload(["tensorflow", "keras"])

    def start(out):
        process = context.Process(target=train, args=(parts["classes"], out))
        process.start()
        return process

    start(tmp_path / "calm").join(120)
    for kill in range(20):
        before, process = stamp(folder.checkpoint_file), start(folder.path)
        if kill % 2:  # while it steps, validates and writes
            while process.is_alive() and stamp(folder.checkpoint_file) == before:
                time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.15 if kill % 2 else 1.2))  # else while it starts
        assert process.is_alive()
        os.kill(process.pid, signal.SIGINT if kill % 6 == 5 else signal.SIGKILL)
        process.join(60)
    assert folder.checkpoint_file.exists() and not folder.finished
    start(folder.path).join(120)
    calm = RunFolder(tmp_path / "calm")
    assert folder.spec() == calm.spec()
    assert sorted(path.name for path in folder.path.iterdir()) == sorted(path.name for path in calm.path.iterdir())
    assert len((folder.path / "history.csv").read_text().splitlines()) == 11


@pytest.mark.parametrize(("fault", "message"), [("disk", "No space left"), ("loss", "finite")])
@pytest.mark.slow
def test_a_fault_stops_clearly_and_keeps_the_last_checkpoint(parts, tmp_path, monkeypatch, fault, message):
    folder, step = RunFolder(tmp_path / "run"), Learner.step

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def failing(learner, batches, number, progress):
        if number == 2 and fault == "disk":
            monkeypatch.setattr(os, "fsync", full)
        if number == 2 and fault == "loss":
            weight = learner.model.network.trainable_weights[-1]
            weight.assign(weight * float("nan"))
        return step(learner, batches, number, progress)

    monkeypatch.setattr(Learner, "step", failing)
    with pytest.raises(tfdefect.TfdefectError, match=f"(?s){message}.*checkpoint is kept"):
        train(parts["classes"], folder.path, 2)
    monkeypatch.undo()
    assert b'"step":2' in read_arrays(folder.checkpoint_file)["position"].tobytes()
    with pytest.raises(tfdefect.TfdefectError, match="changes epochs"):
        train(parts["classes"], folder.path, 3)
    with pytest.raises(tfdefect.TfdefectError, match="--resume"):
        tfdefect.load(folder.path)
    with folder.locked(), pytest.raises(tfdefect.TfdefectError, match="Another command"):
        train(parts["classes"], folder.path, 2)
    train(parts["classes"], folder.path, 2)
    assert folder.finished
    with folder.locked(), pytest.raises(tfdefect.TfdefectError, match="Another command"):
        tfdefect.calibrate(folder.path, parts["classes"], force=True)
