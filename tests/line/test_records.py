import csv
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
from click.testing import CliRunner
from inspection.inspection_fakes import make_inspector, write_tflite
from line_helpers import BAD, GOOD, encoded, running, until
from tfdefect_cli.main import main

from tfdefect import TfdefectError
from tfdefect.artifacts.description import Thresholds
from tfdefect.core.defects import Mask
from tfdefect.datasets import load_dataset
from tfdefect.inspection.result import coco_counts
from tfdefect.line import drift, model, write_reviewed
from tfdefect.line.records.database import DATABASE
from tfdefect.line.records.results import as_mask


def records(*arguments):
    return CliRunner().invoke(main, ["records", *map(str, arguments)])


def test_records_are_listed_and_filtered(tmp_path):
    with running(tmp_path) as line:
        replies = [line.post(*each).json() for each in [(GOOD, "a"), (BAD, "=1+1\x1b[2J"), (b"?", "c"), (BAD, "d")]]
        replies[3] = line.review(4, "bad", "dent").json()

    def found(*options):
        return [json.loads(text) for text in records(line.folder, "--json", *options).stdout.splitlines()]

    assert found() == replies
    for options, numbers in {
        "--verdict fail --verdict error": [2, 3, 4],
        "--verdict fail --last 1": [4],
        "--last 9": [1, 2, 3, 4],
        "--part-id c": [3],
        "--label scratch": [2, 4],
        "--label dent": [4],
        "--unreviewed": [1, 2, 3],
        "--inspector other": [],
        "--since 2020-01-01 --until 2200-01-01T06:00": [1, 2, 3, 4],
        f"--since {datetime.now(UTC).isoformat()}": [],
    }.items():
        assert [record["id"] for record in found(*options.split())] == numbers, options
    text = records(line.folder)
    assert "\x1b" not in text.stdout and "[reviewed: dent]" in text.stdout and "1 pass, 2 fail" in text.stderr
    assert records(line.folder, "--csv", tmp_path / "all.csv").exit_code == 0
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text("utf-8-sig").splitlines()))
    assert rows[1]["part_id"].startswith("'=1+1") and (rows[3]["labels"], rows[3]["review_label"]) == (
        "scratch",
        "dent",
    )


def test_a_missing_damaged_or_newer_store_is_explained(tmp_path):
    assert "holds no records" in records(tmp_path).output and not (tmp_path / DATABASE).exists()
    with closing(sqlite3.connect(tmp_path / DATABASE)) as database:
        database.execute("PRAGMA user_version = 99")
    assert "format version 99" in records(tmp_path).output
    with pytest.raises(TfdefectError, match="format version 99"), running(tmp_path, records=tmp_path):
        pass
    (tmp_path / DATABASE).write_bytes(b"junk" * 100)
    assert "cannot be used" in records(tmp_path).output


def test_kept_images_stay_within_the_limit_and_reviewed_ones_go_last(tmp_path):
    def kept():
        names = [record["kept"] for record in line.records() if record["kept"]]
        assert sorted(line.folder.rglob("*.png")) == [line.folder / name for name in names]
        return [int(name[-12:-4]) for name in names]

    with running(tmp_path, keep_gb=3.5 * 4096e-9, keep_passes=3) as line:
        for content in GOOD, GOOD, GOOD, GOOD, BAD:
            line.post(content)
        assert kept() == [1, 4, 5]
        line.review(1, "good")
        for content in BAD, BAD, GOOD:
            line.post(content)
        assert kept() == [1, 6, 7]
        line.client.get("/overview")  # the latest part has a picture, kept or not
        assert [line.client.get(f"/records/{n}/picture").status_code for n in (5, 7, 8, 9)] == [404, 200, 200, 404]
    (line.folder / "images/0000/00000009.png").write_bytes(BAD)  # as a kill leaves it
    with running(tmp_path, keep_gb=2.5 * 4096e-9) as line:
        assert kept() == [1, 7] and len(line.records()) == 8


def test_a_class_must_be_one_that_training_reads_as_a_defect(tmp_path):
    with running(tmp_path, write_tflite(tmp_path / "m.tflite", classes=["unknown"])) as line:
        line.post(BAD), line.post(b"?")
        assert line.client.get("/queue").json()["classes"] == []
        for name in None, " ", "Unknown", "OK", "no defect", "__ignore__", "a\x1b", "x" * 61:
            assert line.review(1, "bad", name).status_code == 400, name
        assert line.review(2, "good").status_code == 404
        assert line.review(1, "bad", " Tool  mark").json()["review"]["label"] == "Tool mark"
        assert line.review(1, "bad", "tool_mark").json()["review"]["label"] == "Tool mark"
        assert line.client.get("/queue").json() == {"waiting": 0, "next": None, "classes": ["Tool mark"]}


@pytest.mark.parametrize("task", ["classify", "segment", "detect"])
def test_the_data_set_has_the_labels_that_its_model_learns_from(tmp_path, monkeypatch, task):
    monkeypatch.setattr(model, "load", lambda *_: make_inspector(task))
    overkill, escape = encoded((0, 0, 8, 8)), encoded((30, 30, 50, 50, 30))
    with running(tmp_path, keep_passes=1) as line:
        for content, *review in (BAD, "good"), (BAD, "bad", "../dent"), (overkill, "good"), (escape, "bad", "scratch"):
            line.review(line.post(content).json()["id"], *review)
        line.post(GOOD)
    done = records(line.folder, "--dataset", tmp_path / "set")
    data = load_dataset(tmp_path / "set")
    samples = {int(sample.path.stem[-8:]): sample for sample in data.samples}
    assert samples[2].path.read_bytes() == BAD
    if task == "classify":
        assert {n: each.labels for n, each in samples.items()} == {2: ["../dent"], 3: [], 4: ["scratch"]}
        return
    assert {n: each.labels for n, each in samples.items()} == {2: ["../dent"], 3: []}
    assert samples[2].defects[0].box == (10, 20, 40, 24) and (data.kind == "boxes") == (task == "detect")
    assert "1 bad, with no region" in done.stdout
    assert "already exists" in records(line.folder, "--dataset", tmp_path / "set").output
    for file in (tmp_path / "set-to-outline").iterdir():  # moved in with no outline drawn
        file.rename(tmp_path / "set" / file.name)
    with pytest.raises(TfdefectError, match="no shape"):
        load_dataset(tmp_path / "set")


def test_a_tolerated_defect_on_a_good_part_is_not_taught_as_background(tmp_path):
    (tmp_path / "rules.toml").write_text("[classes.scratch]\nmax_length_px = 50")
    with running(tmp_path, rules=tmp_path / "rules.toml") as line:
        with pytest.raises(TfdefectError, match="no such reviewed image"):
            write_reviewed(line.folder, tmp_path / "set")
        line.review(line.post(BAD).json()["id"], "good")
    assert write_reviewed(line.folder, tmp_path / "set").good == 1
    (sample,) = load_dataset(tmp_path / "set").samples
    assert not sample.defects and sample.ignore.box == (10, 20, 40, 24)


def test_a_tolerated_defect_never_stands_in_for_the_one_that_an_operator_names(tmp_path):
    (tmp_path / "rules.toml").write_text("[classes.scratch]\nmax_length_px = 40")
    with running(tmp_path, rules=tmp_path / "rules.toml", keep_passes=1) as line:
        for content, verdict in (BAD, "pass"), (encoded((10, 20, 40, 24), (2, 50, 62, 54)), "fail"):
            record = line.post(content).json()
            assert record["verdict"] == verdict
            line.review(record["id"], "bad", "crack")
    assert write_reviewed(line.folder, tmp_path / "set").to_outline == 1
    (sample,) = load_dataset(tmp_path / "set").samples
    assert [(each.label, each.box) for each in sample.defects] == [("crack", (2, 50, 62, 54))]
    assert sample.ignore.box == (10, 20, 40, 24)


def test_a_stored_mask_reads_back_exactly():
    rng = np.random.default_rng(0)
    for _ in range(200):
        height, width = rng.integers(1, 90, 2).tolist()
        pixels = rng.random((height, width)) < rng.choice([0.002, 0.3, 0.99, 1])
        pixels[:, : rng.integers(width)] = False
        assert as_mask(coco_counts(Mask.of(pixels), height, width), height) == Mask.of(pixels)


def test_drift_is_a_shift_beyond_chance_and_beyond_rounding():
    rng = np.random.default_rng(0)
    trials = [(rng.beta(2, 20, 100), rng.beta(2, 20, 30)) for _ in range(200)]
    assert sum(bool(drift.shift(now, then, 0.5)) for now, then in trials) <= 1
    assert all(drift.shift(now + 0.15, then, 0.5) == "higher" for now, then in trials)
    assert drift.shift([0.01] * 50, [0.2] * 50, 0.5) == "lower"
    assert drift.shift([0.0002] * 50, [0.0001] * 50, 0.5) is None


def test_the_drift_alarm_rises_and_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(drift, "WINDOW", 30)
    thresholds = Thresholds({"scratch": 0.5}, clean_scores=[0.0003] * 20)
    with running(tmp_path, write_tflite(tmp_path / "m.tflite", thresholds=thresholds)) as line:
        higher = "score higher than at calibration (their median went from 0.0003 to "
        for content, alarm in (encoded((0, 0, 64, 64, 110)), higher), (GOOD, None), (BAD, "did not pass"):
            for _ in range(30):
                line.post(content)
            line.service.status.check_drift()
            until(lambda alarm=alarm: alarm in line.problems().get("drift", "") if alarm else not line.problems())
        assert line.client.get("/overview").json()["pareto"] == [{"label": "scratch", "parts": 30}]
    with running(tmp_path) as line:
        assert "not watched" in line.client.get("/overview").json()["drift"]
