import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from evaluation_helpers import Contrast, make_spec
from msgspec.structs import replace
from tfdefect_cli.main import main

from tfdefect import inspection
from tfdefect.artifacts.description import Seen, encode_spec
from tfdefect.artifacts.model_files import read_spec, write_spec
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import SPEC_FILE
from tfdefect.datasets import DataOptions, load_dataset
from tfdefect.evaluation import calibrate, evaluate
from tfdefect.evaluation.calibration.refitting import refit
from tfdefect.inspection import Inspector
from tfdefect.synthetic import write_dataset


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("parts"), 60, (64, 64), defects=["pit", "scratch"], defect_size=18)


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A run folder whose network is the NumPy one."""
    folder = tmp_path / "run"
    folder.mkdir()
    (folder / "weights.npz").touch()
    (folder / SPEC_FILE).write_bytes(encode_spec(make_spec(fail=1.0)))
    monkeypatch.setattr(inspection, "load", lambda path, rules, threads: Inspector(read_spec(path), Contrast(), rules))
    return folder


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def has_seen(model, data, **roles):
    dataset = load_dataset(data)
    digests = {role: [sample.digest for sample in pick(dataset)] for role, pick in roles.items()}
    write_spec(model, replace(read_spec(model), seen=Seen(**digests)))


def test_calibrating_stores_thresholds_that_catch_the_defects(model, data):
    assert evaluate(model, data["masks"]).verdicts.escapes.count > 2
    result = run("calibrate", model, data["masks"], "--max-escape", "1%")
    spec = read_spec(model)
    assert "cannot show 1%" in result.stdout
    assert spec.thresholds.max_escape == 0.01
    assert set(spec.seen.tuned) == {sample.digest for sample in load_dataset(data["masks"]).split("val")}
    figures = json.loads(run("evaluate", model, data["masks"], "--json").stdout)
    assert (figures["images"], figures["escapes"], figures["overkill"], figures["optimistic"]) == (9, 0, 0, False)
    assert figures["miou"] > 0.5
    assert evaluate(model, data["masks"], "val").as_json()["optimistic"]


def test_any_kind_of_label_gives_the_same_verdicts(data):
    results = {kind: evaluate(Inspector(make_spec(), Contrast()), path, "all").as_json() for kind, path in data.items()}
    assert all(figures["verdicts"] == results["masks"]["verdicts"] for figures in results.values())
    assert [kind for kind, figures in results.items() if "miou" in figures] == ["masks", "instances"]
    assert results["classes"]["per_defect"] is None


def test_compact_observations_give_the_same_figures(data, monkeypatch):
    class Squares(Contrast):
        def __call__(self, stage, images):
            one = {"boxes": [[8.0, 8, 40, 40], [20, 20, 60, 60]], "scores": [0.9, 0.2], "classes": [0, 1]}
            one |= {"masks": np.ones((2, 4, 4)), "novelty": np.eye(16)[..., None]}
            return {name: np.array([value] * len(images)) for name, value in one.items()}

    inspector = Inspector(make_spec("instances", guard=0.5), Squares())
    whole = evaluate(inspector, data["instances"]).as_json()
    monkeypatch.setattr("tfdefect.evaluation.observation.MANY_IMAGES", 0)
    assert evaluate(inspector, data["instances"]).as_json() | {"date": whole["date"]} == whole
    assert whole["errors"] == 0 and whole["pixel_recall"] > 0


def test_seen_images_are_left_out_of_a_test_split(model, data):
    has_seen(model, data["boxes"], trained=lambda own: own.split("test")[:2], tuned=lambda own: own.split("test")[2:3])
    figures = evaluate(model, data["masks"]).as_json()
    assert (figures["images"], figures["optimistic"]) == (6, False)
    assert "Left out 2 images that the model was trained on." in figures["notes"]
    everything = evaluate(model, data["masks"], "all").as_json()
    assert (everything["images"], everything["optimistic"], everything["escape_interval"]) == (60, True, None)


def test_trained_images_are_refused(model, data):
    has_seen(model, data["masks"], trained=lambda own: own.samples)
    before = (model / SPEC_FILE).read_bytes()
    for job in evaluate, calibrate:
        with pytest.raises(TfdefectError, match="was trained on all"):
            job(model, data["masks"])
    assert (model / SPEC_FILE).read_bytes() == before
    assert evaluate(model, data["masks"], "train").as_json()["optimistic"]


def test_data_without_splits_goes_by_what_the_model_saw(model, data, tmp_path):
    photos = shutil.copytree(data["classes"] / "train", tmp_path / "photos")
    assert evaluate(model, photos).as_json()["images"] == 42
    has_seen(model, photos, trained=lambda own: own.samples[::2], tuned=lambda own: own.samples[1::6])
    assert [evaluate(model, photos, split).as_json()["images"] for split in ("train", "val", "test")] == [21, 7, 14]
    has_seen(model, photos, trained=lambda own: own.samples[::2])
    calibrate(model, photos)
    assert len(read_spec(model).seen.tuned) == 21
    assert evaluate(model, photos).as_json()["optimistic"]


def test_several_folders_are_scored_together_against_stated_limits(model, data, tmp_path):
    folders = [
        shutil.copytree(data["classes"] / split, tmp_path / name) for split, name in (("val", "a"), ("test", "b"))
    ]
    figures = json.loads(run("evaluate", model, *folders, "--max-escape", "2%", "--json").stdout)
    assert (figures["images"], figures["conclusion"]["fitness"]) == (18, "not fit")
    assert [(each["limit"], each["assumed"]) for each in figures["conclusion"]["limits"]] == [
        (0.02, False),
        (0.1, True),
    ]


def test_the_training_folder_is_read_with_the_options_of_training(data):
    reading = load_dataset(data["masks"], DataOptions(group_by=r"(\d+)\d$", drop=["pit"])).reading
    evaluation = evaluate(Inspector(make_spec(reading=reading), Contrast()), data["masks"], "all")
    assert evaluation.verdicts.stopped.parts == 6 and not evaluation.per_class["pit"].escapes.of


def test_the_classes_are_read_as_in_training(data):
    spec = make_spec(reading={"merge": {"pit": "scratch"}})
    assert evaluate(Inspector(spec, Contrast()), data["masks"]).as_json()["per_class"]["pit"]["escapes"]["of"] == 0


def test_an_unreadable_image_is_an_error_of_its_own_split(model, data, tmp_path):
    damaged = shutil.copytree(data["classes"], tmp_path / "damaged")
    for split in "train", "test":
        image = next((damaged / split / "pit").iterdir())
        image.write_bytes(image.read_bytes()[:200])
    result = run("evaluate", model, damaged, "--json", "--report", tmp_path / "report.html")
    figures = json.loads(result.stdout)
    assert (result.exit_code, figures["images"], figures["errors"]) == (0, 9, 1)
    assert figures["accuracy"] == figures["correct"] / 9
    assert image.name in (tmp_path / "report.html").read_text()


def test_a_dead_back_end_gives_errors_and_a_failing_exit(model, data, monkeypatch):
    monkeypatch.setattr(Contrast, "__call__", lambda *_: 1 / 0)
    result = run("evaluate", model, data["masks"], "--json")
    assert (result.exit_code, json.loads(result.stdout)["errors"]) == (1, 9)
    assert "no image could be used" in run("calibrate", model, data["masks"]).stderr


def test_thresholds_that_fail_most_clean_images_are_stored_only_by_force(model, data, monkeypatch):
    same = np.full((64, 64, 3), (0.2, 0.7, 0.1))
    monkeypatch.setattr(Contrast, "__call__", lambda _, __, images: {"probabilities": np.array([same] * len(images))})
    before, command = (model / SPEC_FILE).read_bytes(), ("calibrate", model, data["masks"], "--max-escape", "1%")
    refused = run(*command)
    assert refused.exit_code == 1 and "--force" in refused.stderr and (model / SPEC_FILE).read_bytes() == before
    assert run(*command, "--force").exit_code == 0 and read_spec(model).thresholds.max_escape == 0.01


def test_the_rules_of_a_calibration_stay_with_its_thresholds(model, data, tmp_path):
    (rules := tmp_path / "rules.toml").write_text("[classes.pit]\nignore = true")
    fitted = calibrate(model, data["masks"], rules=rules)
    spec, samples = read_spec(model), load_dataset(data["masks"]).split("val")
    assert (spec.thresholds.rules, spec.rules) == ({"classes": {"pit": {"ignore": True}}}, None)
    again = refit(Inspector(spec, Contrast()), samples).thresholds
    assert (again.fail, again.rules) == (fitted.fail, fitted.rules)
    assert "under rules of its own" in run("calibrate", model, data["masks"]).stderr


def test_a_model_of_good_parts_is_calibrated_on_several_folders_of_them(model, data, tmp_path, monkeypatch):
    folders = [
        shutil.copytree(data["classes"] / split / "good", tmp_path / split / "good") for split in ("val", "test")
    ]
    write_spec(model, make_spec("anomaly", ["unknown"], 0.99))
    monkeypatch.setattr(Contrast, "__call__", lambda _, __, images: {"novelty": images[:, ::8, ::8] / 512})
    assert run("calibrate", model, *(folder.parent for folder in folders)).exit_code == 0
    thresholds = read_spec(model).thresholds
    assert len(thresholds.clean_scores) == sum(len(list(folder.iterdir())) for folder in folders)
    assert thresholds.clean_scores[-1] < thresholds.fail["unknown"] < 0.9 and thresholds.max_overkill == 0.02


def test_review_band_and_dry_run(model, data):
    before = (model / SPEC_FILE).read_bytes()
    thresholds = json.loads(run("calibrate", model, data["masks"], "--review", "--dry-run", "--json").stdout)
    assert thresholds["review"]["pit"] < thresholds["fail"]["pit"]
    assert (model / SPEC_FILE).read_bytes() == before


def test_clean_images_alone_cannot_calibrate(model, data, tmp_path):
    shutil.copytree(data["classes"] / "train" / "good", tmp_path / "photos" / "good")
    result = run("calibrate", model, tmp_path / "photos")
    assert result.exit_code == 1 and "no defective images" in result.stderr
    assert "escapes are not measured" in run("evaluate", model, tmp_path / "photos").stdout


@pytest.mark.parametrize(
    ("text", "says"), [("1", "ambiguous"), ("100%", "under 100%"), ("nan", "under"), ("x", "share")]
)
def test_an_unclear_limit_is_wrong_usage(text, says):
    result = run("calibrate", "model", "data", "--max-escape", text)
    assert result.exit_code == 2 and says in result.stderr


def test_a_report_replaces_only_a_report(model, data, tmp_path):
    for _ in range(2):
        assert run("evaluate", model, data["masks"], "--report", tmp_path / "report.html").exit_code == 0
    (tmp_path / "mine.html").write_text("mine")
    assert "already exists" in run("evaluate", model, data["masks"], "--report", tmp_path / "mine.html").stderr
    assert (tmp_path / "mine.html").read_text() == "mine"
