import errno
import logging
import os
import threading
from pathlib import Path

import pytest

from tfdefect.core import files, progress


def test_a_replaced_file_keeps_its_owner_and_mode(tmp_path):
    target, owner = tmp_path / "model", 1234 if os.geteuid() == 0 else os.geteuid()
    target.write_bytes(b"old")
    os.chown(target, owner, -1)
    target.chmod(0o640)
    files.write_bytes(target, b"new")
    assert (target.read_bytes(), target.stat().st_uid, target.stat().st_mode & 0o777) == (b"new", owner, 0o640)


def test_a_new_file_is_drafted_with_ordinary_access(tmp_path):
    (tmp_path / "ordinary").mkdir()
    with files.atomic(tmp_path / "new") as draft:
        assert draft.parent.stat().st_mode == (tmp_path / "ordinary").stat().st_mode
        draft.touch()


def test_only_stale_drafts_are_removed(tmp_path):
    for name in ".partial-stale123", ".partial-in_use12", ".partial-of-my-own":
        (tmp_path / name).mkdir()
        (tmp_path / name / "draft").touch()
        os.utime(tmp_path / name, (0, 0))
        if "in_use" not in name:
            os.utime(tmp_path / name / "draft", (0, 0))
    files.write_bytes(tmp_path / "new", b"")
    assert {path.name for path in tmp_path.iterdir()} == {".partial-in_use12", ".partial-of-my-own", "new"}


def test_a_full_disk_names_the_file_and_leaves_the_old_one(tmp_path):
    files.write_bytes(tmp_path / "model", b"old")
    with pytest.raises(OSError, match=r"No space.*model'"), files.atomic(tmp_path / "model"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("name", ["划痕", "line [2]"])
def test_tensorflow_is_given_a_plain_name(tmp_path, name):
    with files.plain_path(tmp_path / name, writing=True) as folder:
        assert name not in str(folder)
        files.write_bytes(folder / "variables" / "data", b"weights")
    with files.plain_path(tmp_path / name) as folder:
        assert name not in str(folder) and (folder / "variables" / "data").read_bytes() == b"weights"
    assert not folder.exists()
    with files.plain_path(Path("/models/1")) as folder:
        assert folder == Path("/models/1")


def test_a_log_hears_of_a_step_that_takes_long(monkeypatch):
    heard, lines = threading.Event(), []
    monkeypatch.setattr(progress, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(progress, "_in_terminal", lambda: False)
    logger = logging.getLogger(progress.__name__)
    monkeypatch.setattr(logger, "info", lambda text, *values: (lines.append(text % values), heard.set()))
    with progress.progress_bar("Training", 4) as show:
        show(1, "loss 0.3")
        with progress.heartbeat():
            assert heard.wait(30)
    assert lines[0].startswith("Training 25% loss 0.3")
