import os
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing, suppress

import pytest
from inspection.inspection_fakes import write_tflite
from line_helpers import BAD, COMMAND, GOOD, encoded, running, until

from tfdefect import TfdefectError
from tfdefect.line import read_records, watching
from tfdefect.line.records import database


@pytest.fixture
def camera(tmp_path):
    (tmp_path / "camera").mkdir()
    return tmp_path / "camera"


def verdicts(records):
    return sorted((os.path.basename(record["image"]), record["verdict"]) for record in records)


@pytest.mark.parametrize("notices", [True, False], ids=["local", "share"])
def test_each_file_is_judged_once_also_across_a_restart(tmp_path, camera, monkeypatch, notices):
    if not notices:
        monkeypatch.setattr(watching.Watcher, "listen", lambda self: None)
    (camera / "before.png").write_bytes(GOOD)
    with running(tmp_path, watch=camera) as line:
        for name in "day/a.PNG", "day/copy.png", ".hidden/b.png", "c.png.tmp", "notes.txt":
            (camera / name).parent.mkdir(exist_ok=True)
            (camera / name).write_bytes(BAD)
        first = line.wait_for(3)
    assert verdicts(first) == [("a.PNG", "fail"), ("before.png", "pass"), ("copy.png", "fail")]
    assert (first[0]["image"], first[0]["part_id"]) == (str(camera / "before.png"), "before")
    os.utime(camera / "day/a.PNG", (1, 1))
    (camera / "before.png").write_bytes(BAD)  # a camera that uses a name again
    (camera / "c.png.tmp").rename(camera / "c.png")
    files = {path: path.stat().st_mtime_ns for path in camera.rglob("*")}
    with running(tmp_path, watch=camera) as line:
        line.wait_for(5)
        until(lambda: not line.client.get("/health").json()["files_waiting"])
    assert verdicts(line.records()[3:]) == [("before.png", "fail"), ("c.png", "fail")]
    assert files == {path: path.stat().st_mtime_ns for path in camera.rglob("*")}


def test_files_that_are_being_written_are_waited_for(tmp_path, camera, monkeypatch):
    tries, take = Counter(), watching.Watcher._take
    monkeypatch.setattr(watching.Watcher, "_take", lambda self, path: (take(self, path), tries.update([path]))[0])
    files = {}
    for suffix in ".png", ".jpg", ".bmp", ".tif", ".webp":
        content = encoded((0, 0, 64, 64, 20), (10, 4, 40, 8), suffix=suffix)
        half = content[: len(content) * 3 // 4]
        files |= {camera / f"growing{suffix}": (half, content)}
        if suffix in (".png", ".jpg", ".bmp"):
            files |= {camera / f"sized{suffix}": (half.ljust(len(content) + 64, b"\0"), content)}
    for path, (start, _) in files.items():
        path.write_bytes(start)
    with running(tmp_path, watch=camera, patience=600) as line:
        until(lambda: all(tries[str(path)] for path in files))
        assert line.records() == []
        for path, (_, content) in files.items():
            path.write_bytes(content)
        assert verdicts(line.wait_for(len(files))) == sorted((path.name, "fail") for path in files)


def test_a_file_that_never_completes_is_an_error(tmp_path, camera):
    odd = os.fsdecode(b"caf\xe9.png") if os.uname().sysname == "Linux" else "cafe.png"
    for name, content in {odd: BAD[:-20], "empty.png": b"", "large.png": GOOD + bytes(range(256)) * 8}.items():
        (camera / name).write_bytes(content)
    with running(tmp_path, watch=camera, patience=0.2, max_mb=0.001) as line:
        assert verdicts(line.wait_for(3)) == [(odd, "error"), ("empty.png", "error"), ("large.png", "error")]
        assert len(line.client.get("/overview").json()["rejects"]) == 3


def test_files_wait_while_the_folder_or_the_records_are_away(tmp_path, camera, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    with running(tmp_path, watch=camera) as line, closing(sqlite3.connect(line.folder / database.DATABASE)) as other:
        camera.rename(tmp_path / "away")
        assert "cannot be listed" in until(lambda: line.problems().get("watch"))
        other.execute("BEGIN IMMEDIATE")
        (tmp_path / "away" / "a.png").write_bytes(GOOD)
        (tmp_path / "away").rename(camera)
        until(lambda: '{verdict="error"} 0.0' not in line.client.get("/metrics").text)
        assert "records" in line.problems()
        other.rollback()
        assert verdicts(line.wait_for(1)) == [("a.png", "pass")]


@pytest.mark.slow
def test_kills_leave_one_record_for_each_file(tmp_path, camera):
    folder, model = tmp_path / "records", write_tflite(tmp_path / "model.tflite")
    for number in range(400):
        (camera / f"{number}.png").write_bytes(BAD if number % 2 else GOOD)

    def recorded():
        with suppress(TfdefectError):
            return next(read_records(folder, last=1), {"id": 0})["id"]

    for enough in 20, 150, 400:
        arguments = ["serve", model, "--port", "0", "--watch", camera, "--records", folder]
        with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.DEVNULL) as process:
            try:
                until(lambda enough=enough: (recorded() or 0) >= enough)
            finally:
                process.kill() if enough < 400 else process.terminate()
    records = list(read_records(folder))
    assert verdicts(records) == sorted((f"{n}.png", "fail" if n % 2 else "pass") for n in range(400))
    assert {folder / record["kept"] for record in records if record["kept"]} == set(folder.rglob("*.png"))
    assert process.returncode == 0 or os.name == "nt"
