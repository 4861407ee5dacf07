"""What users stored with a release must open in every later one. Never regenerate a version's folder."""

import json
import shutil
import tomllib
from pathlib import Path

import msgspec
import pytest
import tensorflow as tf

import tfdefect
from tfdefect.artifacts.description import FORMAT_VERSION
from tfdefect.artifacts.run_folder import RunFolder, read_arrays
from tfdefect.models.backend import load_model
from tfdefect.models.recipe import make_recipe, read_recipe, stored_recipe
from tfdefect.models.weights import get_weights
from tfdefect.training.planning.inheritance import declined_downloads

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("model", ["run", "model.tflite", "savedmodel"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_version_gives_its_recorded_results(version, model):
    folder = STORED / str(version)
    wanted = json.loads((folder / "results.json").read_text())[model]
    found = tfdefect.predict(folder / model, [folder / name for name in wanted], rules=folder / "rules.toml")
    for result, (verdict, score) in zip(found, wanted.values(), strict=True):
        assert (result.verdict, result.findings.score) == (verdict, pytest.approx(score, abs=0.01))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("tfdefect.json", b'"format_version": 1', b'"format_version": 99', "Upgrade"),
        ("tfdefect.json", b"{", b"", "damaged"),
        ("weights.npz", b"kernel", b"colonel", "checksum"),
        ("recipe.toml", b"stem_width = 2", b"stem_width = 3", "do not fit"),
        ("recipe.toml", b'"rbn-resnet"', b'"os.system"', "no model"),
        ("recipe.toml", b"median = false", b"", "lacks input.median"),
        ("recipe.toml", b"seed = 0", b"seed = 0\nversion = 99", "Upgrade"),
    ],
)
def test_a_newer_or_damaged_run_is_refused(tmp_path, file, old, new, message):
    run = Path(shutil.copytree(STORED / "1" / "run", tmp_path / "run"))
    (run / file).write_bytes((run / file).read_bytes().replace(old, new))
    with pytest.raises(tfdefect.TfdefectError, match=message):
        tfdefect.load(run)


@pytest.mark.parametrize("name", ["cs-model", "cs-model-plain", "cascade", "yolov3", "mask-rcnn"])
def test_a_version_1_network_is_rebuilt_as_it_was(name):
    folder = RunFolder(STORED / "1" / "networks" / name)
    model, wanted = load_model(folder), read_arrays(folder.path / "outputs.npz")
    assert get_weights(model.network).keys() == folder.weights().keys()
    found = model.inspect(tf.constant(wanted.pop("image")))
    ((key, first_rows),) = wanted.items()
    assert found[key].numpy()[:, :4] == pytest.approx(first_rows, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "table", "key", "value"),
    [
        ("mask-rcnn", "network", "stem_kernel", 7),
        ("mask-rcnn", "network", "fine_kernel", 3),
        ("yolov3", "boxes", "voted", 0),
        ("yolov3", "boxes", "views", 1),
        ("yolov3", "augment", "stretch", 0),
        ("yolov3", "train", "beta2", 0.99),
        ("cs-model", "network", "deep_stages", 2),
    ],
)
def test_an_old_recipe_keeps_its_meaning_for_a_key_that_it_lacks(tmp_path, name, table, key, value):
    folder, old = RunFolder(tmp_path), tomllib.loads((STORED / "1" / "networks" / name / "recipe.toml").read_text())
    old[table].pop(key, None)
    folder.recipe_file.write_bytes(msgspec.toml.encode(old))
    assert getattr(getattr(stored_recipe(folder), table), key) == value
    assert make_recipe(read_recipe(folder.recipe_file)) == stored_recipe(folder), "as with --recipe"


def test_a_recipe_that_a_person_wrote_gets_todays_defaults(tmp_path):
    (file := tmp_path / "mine.toml").write_text('model = "cs-model"\n[train]\nbatch = 4')
    assert make_recipe(read_recipe(file)).network == make_recipe({"model": "cs-model"}).network


@pytest.mark.parametrize("name", ["mask-rcnn", "yolov3"])
def test_an_old_run_that_started_from_scratch_by_default_did_not_decline_downloads(name):
    assert not declined_downloads(RunFolder(STORED / "1" / "networks" / name))
