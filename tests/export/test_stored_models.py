"""What users stored with a release must open in every later one. Never regenerate a version's folder."""

import json
import shutil
from pathlib import Path

import pytest

import tfdefect
from tfdefect.artifacts.description import FORMAT_VERSION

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
    ],
)
def test_a_newer_or_damaged_run_is_refused(tmp_path, file, old, new, message):
    run = Path(shutil.copytree(STORED / "1" / "run", tmp_path / "run"))
    (run / file).write_bytes((run / file).read_bytes().replace(old, new))
    with pytest.raises(tfdefect.TfdefectError, match=message):
        tfdefect.load(run)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("instances", {"network.stem_kernel": 7, "network.fine_kernel": 3}),
        ("boxes", {"boxes.voted": 0, "augment.stretch": 0.0}),
    ],
)
def test_a_run_that_lacks_younger_keys_gives_its_old_results(parts, tmp_path, kind, settings):
    run = tfdefect.train(parts[kind], epochs=1, settings=settings, out=tmp_path / "run").run
    photo, keys = next((parts[kind] / "test" / "images").iterdir()), tuple(key.split(".")[1] for key in settings)
    before = tfdefect.load(run).inspect(photo, 0).as_json()
    lines = (run / "recipe.toml").read_text().splitlines(keepends=True)
    (run / "recipe.toml").write_text("".join(x for x in lines if not x.startswith(("version", *keys))))
    assert tfdefect.load(run).inspect(photo, 0).as_json() == before
