import base64
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from urllib.parse import unquote

import cv2
import numpy as np
import pytest
from evaluation_helpers import SIDE, block, make_spec, observed, random_observations, scored

from tfdefect.artifacts.description import Thresholds
from tfdefect.core.defects import UNKNOWN, Defect
from tfdefect.core.images import write_image
from tfdefect.evaluation import summarise, write_report
from tfdefect.evaluation.report.cases import Case, escapes, suspects, with_verdict
from tfdefect.evaluation.report.charts import precision_recall, recall_by_size
from tfdefect.evaluation.report.sweep import sweep
from tfdefect.evaluation.report.thumbnails import draw_cases
from tfdefect.inspection.rules.rule_file import ClassRule, Rules

HOSTILE = "</script><img src=x onerror=\"document.title='broken'\">划痕"
DRIVER = """<script>
const read = () => ["escapes", "stopped"].map((name) => element("now-" + name).textContent);
const seen = [read()];
for (const value of [slider.min, slider.max]) {
  slider.value = value;
  slider.dispatchEvent(new Event("input"));
  seen.push(read());
}
element("reset").click();
seen.push(read(), [element("now-thresholds").textContent, document.querySelectorAll("img[src=x]").length]);
document.body.textContent = "SEEN" + encodeURIComponent(JSON.stringify(seen));
</script>"""


@pytest.fixture
def image(tmp_path):
    path = tmp_path / "a&b {{ 1 }}.png"
    write_image(path, np.full((SIDE, SIDE), 128, np.uint8))
    return path


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "rules",
    [None, Rules(classes={"pit": ClassRule(max_count=1), "scratch": ClassRule(min_score=0.3, max_area_px=60)})],
)
def test_the_slider_starts_at_the_deployed_counts(seed, rules):
    spec = make_spec(thresholds=Thresholds({"pit": 0.7, "scratch": [0, 0.4, 0.9, 1][seed]}, {"pit": 0.5}))
    observations = random_observations(spec, seed, rules=rules)
    observations += scored(spec, [0.9, 0.1], [0.9, None], doubts=["dark"]) + scored(spec, [1], [1], error=True)
    evaluation = summarise(observations, spec, rules)
    counts = sweep(evaluation.outcomes)
    for side, tally in evaluation.outcomes.tallies.items():
        assert [counts[side][verdict][counts["start"]] for verdict in ("pass", "fail")] == [
            tally["pass"],
            tally["fail"],
        ]
        assert (np.diff(counts[side]["pass"]) >= 0).all()
    assert counts["defects"]["missed"][counts["start"]] == evaluation.as_json()["per_defect"]["missed"]["count"]


def test_the_slider_agrees_with_deploying_its_thresholds():
    spec = make_spec(thresholds=Thresholds({"pit": 0.65, "scratch": 0.35}))
    counts = sweep(summarise(random_observations(spec, 0), spec).outcomes)
    at = counts["start"] + 9
    moved = make_spec(thresholds=Thresholds(dict(zip(spec.classes, map(float, counts["thresholds"][at]), strict=True))))
    evaluation = summarise(random_observations(moved, 0), moved)
    assert (evaluation.verdicts.escapes.count, evaluation.verdicts.overkill.count) == (
        counts["defective"]["pass"][at],
        counts["clean"]["fail"][at],
    )


def test_curves_and_recall_by_size():
    spec = make_spec()
    tiny = observed(spec, [block(width=2, height=2)])
    evaluation = summarise([*scored(spec, [0.9, 0.6, 0.6], [0.7]), tiny], spec)
    curve = precision_recall(evaluation)["Images, by class"]["pit"]
    assert [curve[step] for step in (25, 26, 75, 76)] == [1, 0.75, 0.75, 0]
    assert [(name, rate.rate) for name, rate in recall_by_size(evaluation)] == [("1 to 15", 0), ("64 to 255", 1)]


def test_label_mistakes_are_the_confident_disagreements():
    spec = make_spec()
    observations = [
        observed(spec, [block()], [block(score=0.99)]),
        observed(spec, [], [block(score=0.8)]),
        observed(spec, [block("scratch")], [block(score=0.95)]),
        observed(spec, [block()], [block(score=0.1)]),
    ]
    assert [case.remark for case in suspects(observations)] == [
        "Looks like pit, score 0.95, but is labelled scratch",
        "Looks clean, with a defect score of 0.1",
        "Looks like pit, score 0.8, but is not labelled",
    ]


def test_a_tiny_defect_in_a_long_scan_is_zoomed_in_on(tmp_path):
    write_image(tmp_path / "scan.png", np.full((256, 4000), 2000, np.uint16))
    (case,) = escapes([observed(make_spec(), [block(x=3990, y=100, width=2, height=2)], name=tmp_path / "scan.png")])
    pictures = draw_cases([case], ["pit"], 224)
    assert pictures.zoom == "96×96 px at (3904, 53) of 4000×256"
    assert pictures.truth != pictures.answers[0]


@pytest.mark.parametrize("task", ["classify", "segment", "detect", "instances", "anomaly"])
def test_the_page_is_self_contained(task, image, tmp_path):
    spec = make_spec(task)
    observations = random_observations(spec, 0, 12, name=image) + scored(spec, [0.1], [0.9], name=image)
    if task == "classify":
        observations = [observed(spec, [Defect("pit")], scores={"pit": 0.1, "scratch": 0.1}, name=image)]
    if task == "anomaly":
        spec = make_spec(task, [UNKNOWN])
        observations = [observed(spec, [Defect("cut")], [block(UNKNOWN)], name=image)]
    write_report(tmp_path / "report.html", summarise(observations, spec))
    page = (tmp_path / "report.html").read_text()
    assert set(re.findall(r'(?:src|href)="(#|data:|.)', page)) == {"#", "data:"}
    assert ("Heat map" in page) == (task in ("classify", "anomaly"))
    assert ("Confusion" in page) == (task != "anomaly")
    assert "a&amp;b {{ 1 }}.png" in page


def test_the_page_starts_with_its_date_and_conclusion_and_draws_the_guards_regions(image, tmp_path):
    spec = make_spec(guard=0.5, thresholds=Thresholds({"pit": 0.5, "scratch": 0.5}, notes=["cannot show 1%"]))
    odd = observed(spec, unknown=[block(UNKNOWN, score=0.9)], name=image)
    evaluation = summarise([odd, *scored(spec, [0.1] * 9, [], name=image)], spec)
    write_report(tmp_path / "report.html", evaluation)
    top = (tmp_path / "report.html").read_text().partition('<section id="threshold">')[0]
    assert f"{evaluation.date:%Y-%m-%d}" in top and "cannot show" not in top
    assert top.index("Not fit for the assumed limits.") < top.index("Stopped by guard alone")
    pictures = draw_cases(with_verdict([odd], "review"), spec.classes, 224)
    assert pictures.truth != pictures.answers[0]


def test_a_zoomed_heat_map_lies_on_its_region(tmp_path):
    write_image(tmp_path / "wide.png", np.zeros((200, 2000), np.uint8))
    heat = np.zeros((20, 200), np.float32)
    heat[5, 150] = 1
    sample = observed(make_spec("anomaly", [UNKNOWN]), name=tmp_path / "wide.png")
    sample = replace(sample, result=replace(sample.result, findings=replace(sample.result.findings, heat=heat)))
    (answer,) = draw_cases([Case(sample, "", (1500, 50, 1510, 60), ())], [], 96).answers
    rows, columns = np.nonzero(cv2.imdecode(np.frombuffer(base64.b64decode(answer), np.uint8), 0) > 40)
    assert (rows.mean(), columns.mean()) == pytest.approx((47.5, 47.5), abs=1)


def test_every_mistake_is_listed_when_there_are_too_many_to_draw(image, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "tfdefect.evaluation.report.page.MOST_PICTURES",
        dict.fromkeys(["escapes", "overkill"], 30) | dict.fromkeys(["review", "tolerated", "errors", "suspects"], 0),
    )
    spec = make_spec()
    write_report(tmp_path / "report.html", summarise(scored(spec, [None] * 500, [0.9] * 40, name=image), spec))
    sections = dict(re.findall(r'<section id="(\w+)">(.*?)</section>', (tmp_path / "report.html").read_text(), re.S))
    assert [sections[name].count('class="case"') for name in ("escapes", "overkill")] == [500, 40]
    assert sections["escapes"].count("<img") == 60


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_slider_works_in_a_browser_and_names_stay_text(image, tmp_path):
    spec = make_spec(classes=[HOSTILE, "pit"], thresholds=Thresholds({HOSTILE: 0.5, "pit": 0.4}))
    observations = scored(spec, [0.9, 0.8, 0.3, None], [0.6, 0.1], HOSTILE, name=image)
    observations += scored(spec, [0.9], [], error=True, name=tmp_path / "<img src=x>.png")
    page = tmp_path / "report.html"
    write_report(page, summarise(observations, spec, model=HOSTILE, data=HOSTILE))
    page.write_text(page.read_text().replace("</body>", DRIVER + "</body>"))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    flags += "--disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    start, lowest, highest, reset, (thresholds, injected) = json.loads(unquote(re.search("SEEN(%[^<]*)", document)[1]))
    assert start == reset == ["2 of 4 (50.0%)", "1 of 2 (50.0%)"]
    assert (lowest, highest) == (["1 of 4 (25.0%)", "2 of 2 (100.0%)"], ["4 of 4 (100.0%)", "0 of 2 (0.0%)"])
    assert HOSTILE in thresholds and not injected
