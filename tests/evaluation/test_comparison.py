import json
import re
from dataclasses import replace

import pytest
from click.testing import CliRunner
from evaluation_helpers import Contrast, make_spec, of_parts, scored
from scipy.stats import binomtest
from tfdefect_cli.main import main

from tfdefect import inspection
from tfdefect.artifacts.description import Seen, Thresholds
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import load_dataset
from tfdefect.evaluation import Comparison, compare, compare_on, summarise
from tfdefect.inspection import Inspector

SPEC = make_spec(thresholds=Thresholds({"pit": 0.6, "scratch": 0.6}, {"pit": 0.3}))


def judged(escapes, stopped, bad=50, good=200, photos=0, stop=0.9):
    images = scored(SPEC, [0.1] * escapes + [0.9] * (bad - escapes), [stop] * stopped + [0.1] * (good - stopped))
    return summarise(of_parts(images, photos) if photos else images, SPEC)


@pytest.mark.parametrize(
    ("old", "new", "outcome", "says"),
    [
        ((10, 4), (4, 4), "better", "escapes fall from 10 to 4 of 50"),
        ((10, 4), (5, 4), "not yet shown", "the 5 parts that changed"),
        ((2, 30), (2, 3), "better", "stopped fall from 30 to 3"),
        ((20, 0), (0, 1), "better", "rise from 0 to 1 of 200"),
        ((2, 0), (0, 98), "worse", "Keep the old one"),
        ((20, 0), (0, 98), "not yet shown", "trades"),
        ((0, 60), (3, 0), "not yet shown", "trades"),
        ((3, 3), (3, 3), "not yet shown", "No part changed"),
    ],
)
def test_the_outcome(old, new, outcome, says):
    comparison = Comparison(judged(*old), judged(*new), [])
    assert comparison.outcome == outcome and says in comparison.summary
    assert len(comparison.changes) == abs(old[0] - new[0]) + abs(old[1] - new[1])


def test_the_test_is_exact_and_counts_parts():
    old, new = (summarise(scored(SPEC, [a] * 9 + [b] * 2, [0.1]), SPEC) for a, b in ((0.1, 0.9), (0.9, 0.1)))
    assert Comparison(old, new, []).escapes.p_value == pytest.approx(binomtest(2, 11).pvalue)
    grouped = Comparison(judged(10, 0, photos=5), judged(0, 0, photos=5), [])
    assert (grouped.outcome, grouped.escapes.mended, grouped.escapes.parts) == ("not yet shown", 2, 10)


def test_reviews_errors_and_one_sided_data_make_no_model_better():
    assert Comparison(judged(0, 0), judged(0, 20, stop=0.4), []).outcome == "worse"
    assert (
        Comparison(judged(20, 0), summarise(scored(SPEC, [0] * 50, [0] * 200, error=True), SPEC), []).outcome == "worse"
    )
    assert "Add good parts" in Comparison(judged(20, 0, good=0), judged(0, 0, good=0), []).summary


def test_the_command_scores_what_neither_has_seen(parts, tmp_path, monkeypatch):
    digests = [sample.digest for sample in load_dataset(parts["masks"]).samples]
    classes = ["pit", "<b>"]
    specs = {
        "old": make_spec(classes=classes, fail=1.0, seen=Seen(trained=digests[:3])),
        "new": make_spec(classes=classes, fail=0.5, seen=Seen(tuned=digests[2:5])),
    }
    monkeypatch.setattr(inspection, "describe", specs.__getitem__)
    monkeypatch.setattr(inspection, "load", lambda name, *_: Inspector(specs[name], Contrast()))
    command = ["compare", "old", "new", str(parts["masks"])]
    result = CliRunner().invoke(main, [*command, "--json", "--report", str(tmp_path / "page.html")])
    figures, page = json.loads(result.stdout), (tmp_path / "page.html").read_text()
    assert (result.exit_code, figures["images"], figures["outcome"]) == (0, 35, "better")
    assert figures["escapes"]["old"] == figures["old"]["escapes"] > figures["new"]["escapes"]
    assert page.count("<img") == 3 * len(figures["changes"]) and "New: &lt;b&gt; score" in page
    assert set(re.findall(r'(?:src|href)="(#|data:|.)', page)) == {"#", "data:"}
    text = CliRunner().invoke(main, command).stdout
    assert all(change["image"] in text for change in figures["changes"])


def test_without_an_unseen_image(parts, tmp_path):
    samples = load_dataset(parts["masks"]).samples
    old = Inspector(make_spec(), Contrast())
    new = Inspector(make_spec(seen=Seen([sample.digest for sample in samples])), Contrast())
    assert "no image that neither" in compare_on(old, new, samples, tmp_path / "page.html").as_text()
    with pytest.raises(TfdefectError, match="has seen every image"):
        compare(old, new, parts["masks"])
    fresh = replace(samples[0], digest="fresh", part="a")
    assert "other photos" in compare_on(old, new, [fresh, replace(samples[1], part="a")]).notes[0]
