import zipfile

import numpy as np
import pytest
from inspection_fakes import cascade_flatbuffer, make_spec, picture, write_tflite
from msgspec.structs import replace

from tfdefect.artifacts import model_files
from tfdefect.artifacts.description import Thresholds, encode_spec
from tfdefect.core import runtime
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import SPEC_FILE
from tfdefect.inspection import load


def saved_model(folder, spec):
    (folder / "assets").mkdir(parents=True)
    (folder / "saved_model.pb").touch()
    (folder / "assets" / SPEC_FILE).write_bytes(encode_spec(spec))


def test_a_tflite_file_carries_its_description(tmp_path):
    path = write_tflite(tmp_path / "model.tflite")
    original, spec = path.read_bytes(), model_files.read_spec(path)
    assert zipfile.ZipFile(path).namelist() == [SPEC_FILE]
    before = load(path).inspect(picture((4, 4, 12, 12)))
    model_files.write_spec(path, replace(spec, thresholds=Thresholds({"scratch": 1.0})))
    after = load(path).inspect(picture((4, 4, 12, 12)))
    assert (before.verdict, after.verdict) == ("fail", "pass") and before.inspector != after.inspector
    model_files.write_spec(path, spec)
    assert path.read_bytes() == original


@pytest.mark.parametrize("threads", [1, 3])
def test_parallel_interpreters_find_one_scratch(tmp_path, threads):
    model = write_tflite(tmp_path / "model.tflite", input={"tiled": True, "overlap": 16})
    (defect,) = load(model, threads=threads).inspect(picture((20, 100, 980, 104), size=(256, 1024))).defects
    assert defect.box == (20, 100, 980, 104)


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    path = write_tflite(tmp_path / "model.tflite")
    content, intact, refused = path.read_bytes(), model_files.unpack_tflite(path), 0
    places = [*range(0, len(content) - 500, 37), *range(len(content) - 500, len(content))]
    for place in places:
        path.write_bytes(content[:place] + bytes([content[place] ^ 0xFF]) + content[place + 1 :])
        try:
            assert model_files.unpack_tflite(path) == intact
        except TfdefectError:
            refused += 1
    assert refused > 0.8 * len(places)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a .tflite"),
        (np.random.default_rng(0).bytes(500), "not a .tflite"),
        (cascade_flatbuffer(), "was not made by"),
        (model_files.pack_tflite(cascade_flatbuffer(), make_spec())[:-30], "cut short"),
        (model_files.pack_tflite(cascade_flatbuffer(), make_spec(format_version=99)), "Upgrade"),
        (model_files.pack_tflite(b"\xff\0\0\0TFL3" + bytes(20), make_spec()), "LiteRT cannot load"),
    ],
    ids=range(6),
)
def test_foreign_and_newer_files(tmp_path, content, message):
    (tmp_path / "model.tflite").write_bytes(content)
    with pytest.raises(TfdefectError, match=message):
        load(tmp_path / "model.tflite")


def test_folders(tmp_path, monkeypatch):
    for path, message in (tmp_path / "absent", "no model at"), (tmp_path, "is not a model"):
        with pytest.raises(TfdefectError, match=message):
            load(path)
    for version in 2, 10:
        saved_model(tmp_path / str(version), make_spec(weights=str(version)))
    (tmp_path / "11").mkdir()
    assert model_files.read_spec(tmp_path).weights == "10"
    model_files.write_spec(tmp_path / "2", make_spec(weights="new"))
    assert model_files.read_spec(tmp_path / "2").weights == "new"
    (tmp_path / SPEC_FILE).write_bytes(encode_spec(make_spec(weights="run")))
    (tmp_path / "weights.npz").touch()
    assert model_files.read_spec(tmp_path).weights == "run"
    monkeypatch.setattr(runtime, "find_spec", lambda _: None)
    with pytest.raises(TfdefectError, match="needs TensorFlow"):
        load(tmp_path)
    (tmp_path / "2/assets" / SPEC_FILE).unlink()
    with pytest.raises(TfdefectError, match="not exported by tfdefect"):
        load(tmp_path / "2")
