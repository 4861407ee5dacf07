import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from inspection_fakes import picture, write_tflite
from PIL import Image
from pycocotools import mask as coco
from tfdefect_cli.main import main

from tfdefect.core.images import write_image
from tfdefect.inspection import predict_each

BAD = picture((10, 20, 90, 24), size=(96, 128))


@pytest.fixture(autouse=True)
def line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tflite(tmp_path / "m.tflite", input={"tiled": True, "overlap": 16})
    write_image(Path("in/day/a.png"), BAD)
    write_image(Path("in/night/a.png"), BAD * 0)


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def pictures(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*.png")}


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_json_lines():
    Path("in/day/b.png").write_bytes(b"\x89PNG")
    Path("rules.toml").write_text("mm_per_pixel = 0.05\n[classes.scratch]\nmax_length_mm = 2")
    result = run("predict", "m.tflite", "in", "absent.png", "--json", "--rules", "rules.toml")
    bad, broken, good, absent = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 1
    assert [each["verdict"] for each in (bad, broken, good, absent)] == ["fail", "error", "pass", "error"]
    assert (
        list(bad) == list(broken) == ["image", "width", "height", "verdict", "score", "reasons", "inspector", "defects"]
    )
    assert (bad["width"], bad["height"], bad["reasons"]) == (128, 96, ["scratch 4 mm > 2 mm"])
    (defect,) = bad["defects"]
    assert defect["box"] == [10, 20, 90, 24] and defect["length_mm"] == pytest.approx(4, abs=0.01)
    assert coco.decode(defect["mask"]).sum() == defect["area_px"] == pytest.approx(320, abs=4)


def test_text_and_csv_keep_names_as_text():
    names = ["=1+1.png", "a;@b.png", "划痕\x1b[2J.png"]
    for name in names:
        write_image(Path(name), BAD)
    for _ in range(2):
        result = run("predict", "m.tflite", *names, "--csv", "out.csv")
    assert result.exit_code == 0 and "划痕\\x1b[2J.png" in result.stdout and "3 fail" in result.stderr
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbfimage,")
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["image"] for row in rows] == ["'=1+1.png", "a;'@b.png", names[2]]


def test_a_csv_of_labels_is_not_overwritten():
    Path("labels.csv").write_text("image,label\n")
    assert run("predict", "m.tflite", "in", "--csv", "labels.csv").exit_code == 1
    assert Path("labels.csv").read_text() == "image,label\n"


def test_pictures_mirror_the_folders():
    write_image(Path("in/day/a.bmp"), BAD)
    for _ in range(2):
        assert run("predict", "m.tflite", "in", "--masks", "masks", "--overlays", "overlays").exit_code == 0
    assert len(pictures("masks")) == len(pictures("overlays")) == 3
    mask = np.array(Image.open("masks/day/a.png"))
    assert mask.shape == (96, 128) and mask[21, 50] == 1 and not np.array(Image.open("masks/night/a.png")).any()


def test_separate_commands_do_not_overwrite_each_other():
    for folder in "in/day", "in/night", "in/day":
        run("predict", "m.tflite", folder, "--masks", "out", "--overlays", "out")
    assert len(pictures("out")) == 4


def test_pictures_among_the_images_replace_none_and_are_not_inspected():
    before = pictures("in")
    for _ in range(2):
        assert len(run("predict", "m.tflite", "in", "--overlays", "in").stdout.splitlines()) == 2
    assert before.items() < pictures("in").items() and len(pictures("in")) == 4


def test_an_empty_folder_is_an_error():
    Path("empty").mkdir()
    result = run("predict", "m.tflite", "empty")
    assert result.exit_code == 1 and "There are no" in result.stderr


def test_benchmark():
    timing = json.loads(run("benchmark", "m.tflite", "in", "--json", "--seconds", "0.05").stdout)
    assert 0 < timing["network_ms"] < timing["median_ms"] <= timing["p99_ms"]
    assert "median" in run("benchmark", "m.tflite", "in", "--seconds", "0").stdout


def test_a_cold_start_is_quiet_and_light():
    script = (
        "import sys; from tfdefect_cli.main import main;"
        "main(['predict', 'm.tflite', 'in', '--json'], standalone_mode=False);"
        "assert not {'tensorflow', 'keras', 'scipy', 'matplotlib', 'rich'} & set(sys.modules)"
    )
    device = os.environ.get("TFDEFECT_DEVICE_VENV")
    done = subprocess.run(
        [f"{device}/bin/python" if device else sys.executable, "-c", script], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr, len(done.stdout.splitlines())) == (0, "", 2)


def table(path):
    return [row["verdict"] for row in csv.DictReader(Path(path).read_text("utf-8-sig").splitlines())]


def test_rows_are_written_as_they_come_and_earlier_ones_are_kept():
    for _ in range(2):
        run("predict", "m.tflite", "in", "--csv", "out.csv")
    assert list(Path().glob("*.csv")) == [Path("out.csv")]
    results = predict_each("m.tflite", ["in/night", "in/day"], csv="out.csv")
    next(results)
    assert (table("out.csv"), table("out.1.csv")) == (["pass"], ["fail", "pass"])
    results.close()
    assert "out.2.csv" in run("predict", "m.tflite", "in/day", "--csv", "out.csv").stderr
    assert [table(f"out{number}.csv") for number in ("", ".1", ".2")] == [["fail"], ["fail", "pass"], ["pass"]]


def test_damaged_and_unreadable_files_are_errors():
    content = cv2.imencode(".jpg", np.random.default_rng(0).integers(0, 60, (96, 128), np.uint8))[1].tobytes()
    Path("in/cut.jpg").write_bytes(content[: len(content) // 5] + b"\xff\xd9")
    Path("in/phone.heic").write_bytes(b"\0\0\0\x18ftypheic")
    result = run("predict", "m.tflite", "in", "--json")
    verdicts = {Path(line["image"]).name: line["verdict"] for line in map(json.loads, result.stdout.splitlines())}
    assert (result.exit_code, verdicts["cut.jpg"], verdicts["phone.heic"]) == (1, "error", "error")


@pytest.mark.parametrize("value", ["nan", "inf"])
def test_an_endless_benchmark_is_refused(value):
    assert run("benchmark", "m.tflite", "in", "--seconds", value).exit_code == 2


def test_errors_and_warnings_hold_no_escape_characters():
    result = run("predict", "\x1b[2J.tflite", "in")
    assert "\\x1b[2J.tflite" in result.stderr
    write_image(Path("b.png"), BAD)
    run("predict", "m.tflite", "in", "--csv", "\x1b[2J.csv")
    assert "\\x1b[2J.1.csv" in run("predict", "m.tflite", "b.png", "--csv", "\x1b[2J.csv").stderr


def in_process(before, *arguments, **environment):
    script = f"import os, resource, signal; {before}; from tfdefect_cli.main import main; main()"
    command = [sys.executable, "-c", script, "predict", "m.tflite", *arguments]
    return subprocess.run(command, capture_output=True, env=os.environ | environment)


def test_a_narrow_encoding_and_more_threads_than_memory():
    write_image(Path("in/划痕.png"), BAD)
    cap = "os.sched_setaffinity(0, list(os.sched_getaffinity(0))[:2]);"
    cap += "resource.setrlimit(resource.RLIMIT_AS, [2**31] * 2)"
    done = in_process(cap, "in", "--threads", "1024", PYTHONIOENCODING="cp1252")
    assert done.returncode == 0 and rb"\u5212\u75d5.png" in done.stdout


def test_closed_descriptors():
    script = "from tfdefect.inspection import predict; predict('m.tflite', 'in', csv='library.csv')"
    command = "from tfdefect_cli.main import main; main(['predict', 'm.tflite', 'in', '--csv', 'command.csv'])"
    for each in script, command:
        subprocess.run(["sh", "-c", '"$0" -c "$1" <&- >&- 2>&-', sys.executable, each], check=True)
    assert table("library.csv") == table("command.csv") == ["fail", "pass"]


@pytest.mark.parametrize(("option", "named"), [(["--csv", "out.csv"], b"out.csv"), (["--overlays", "out"], b"a.png")])
def test_a_file_that_cannot_grow_is_named(option, named):
    done = in_process(
        "resource.setrlimit(resource.RLIMIT_FSIZE, [100] * 2)", "in", *option, PYTHONDONTWRITEBYTECODE="1"
    )
    assert done.returncode == 1 and named in done.stderr and b"Traceback" not in done.stderr
