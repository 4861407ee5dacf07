import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from made_data import blob, photos, texture, voc, write
from tfdefect_cli.check import check

from tfdefect import datasets
from tfdefect.core import drawing, images
from tfdefect.core.defects import Defect, Mask

SHARED = Path(__file__).parents[3] / "shared/data"


@pytest.fixture
def data(tmp_path):
    photos(tmp_path, "set/a.png", "set/b.png")
    write(tmp_path / "set/a.xml", voc(("划痕", 1, 1, 31, 11), ("pit", 40, 30, 42, 32)))
    write(tmp_path / "set/b.xml", voc())
    return tmp_path / "set"


def test_json_and_exit_status(data):
    result = CliRunner().invoke(check, [str(data), "--json", "--merge", "pit=hole"])
    facts = json.loads(result.stdout)
    assert result.exit_code == 0 and facts["problems"] == []
    assert [facts[key] for key in ("format", "images", "clean_images", "annotations")] == ["voc", 2, 1, 2]
    assert facts["classes"] == {"hole": 1, "划痕": 1} and facts["defect_sizes"]["划痕"]["area_px"]["median"] == 300
    write(data / "b.xml", "<annotation>")
    result = CliRunner().invoke(check, [str(data), "--json"])
    assert result.exit_code == 1 and json.loads(result.stdout)["problems"][0]["file"] == str(data / "b.xml")


def test_the_sheet_is_written_once_and_without_tensorflow(data, tmp_path):
    arguments = [str(data), "--sheet", str(tmp_path / "sheet.png")]
    command = "from tfdefect_cli.check import check; import sys; sys.modules['tensorflow'] = None; check()"
    text = subprocess.run([sys.executable, "-c", command, *arguments], capture_output=True, check=True).stdout.decode()
    assert "划痕, 30 px long" in text and images.read_image(tmp_path / "sheet.png").shape[2] == 3
    assert "exists already" in str(CliRunner().invoke(check, arguments).exception)


def test_it_says_what_train_would_do(data):
    training = json.loads(CliRunner().invoke(check, [str(data), "--json"]).stdout)["training"]
    assert not training["possible"] and "too few" in training["message"]
    for name in "cdefgh":
        photos(data.parent, f"more/{name}.png")
        write(data.parent / f"more/{name}.xml", voc(("pit", 1, 1, 9, 9)))
    text = CliRunner().invoke(check, [str(data), str(data.parent / "more")]).stdout
    assert "Images: 8" in text and "would train yolov3" in text and text.count("Split of") == 2


def test_overlays_show_tiny_defects_and_tell_chinese_names_apart():
    pixels, dot = texture(0, 900, 1200)[..., None], Mask.of(blob()[8:9, 16:17], 600, 450)
    first, second = (
        drawing.draw_defects(pixels, [Defect(name, dot.box, dot)], [name], 300) for name in ("划痕", "针孔")
    )
    assert first.shape == (225, 300, 3) and not np.array_equal(first, second)
    assert (np.ptp(first[104:122, 140:160], axis=2) > 100).sum() > 20


def test_heat_tints_only_where_there_is_evidence():
    picture = drawing.draw_heat(texture(0)[..., None], np.array([[0, 0, 0, 2.0]]))
    assert not np.ptp(picture[:, :30], axis=2).any() and np.ptp(picture[:, 60:], axis=2).all()


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared data")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("neu-det", ["voc", 1800, 0, 4189, 0]),
        ("aitex", ["masks", 145, 42, 176, 0]),
        ("magnetic-tile", ["masks", 1344, 956, 462, 0]),
        ("aluminium", ["labelme", 400, 0, 1065, 0]),
        ("formats/roboflow-yolo", ["yolo", 71, 0, 95, 0]),
        ("formats/roboflow-coco", ["coco", 71, 0, 95, 0]),
        ("formats/cvat-coco", ["coco", 20, 0, 87, 0]),
        ("formats/voc-damaged", ["voc", 6, 0, 23, 2]),
        ("formats/labelme-shapes", ["labelme", 2, 0, 12, 0]),
        ("formats/voc-palette", ["masks", 3, 0, 14, 0]),
    ],
)
def test_public_data_reads_with_no_options(name, expected):
    summary = datasets.check(SHARED / name)
    facts = [summary.as_json()[key] for key in ("format", "images", "clean_images", "annotations")]
    assert [*facts, len(summary.blocking)] == expected
