import hashlib
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection

import pytest
from click.testing import CliRunner
from inspection.inspection_fakes import write_tflite
from line_helpers import BAD, GOOD, encoded, running, until
from tfdefect_cli.main import main

from tfdefect import TfdefectError, predict
from tfdefect.line import Service
from tfdefect.line.records import database, results
from tfdefect.line.web import intake

TOKEN = "sixteen-letters!"


@pytest.fixture
def line(tmp_path):
    with running(tmp_path, max_mb=0.01) as line:
        yield line


@pytest.fixture(autouse=True)
def patient_with_the_disk(monkeypatch):
    monkeypatch.setattr(intake, "STORING", 60)


def hold(line, monkeypatch):
    """Make every inspection wait for the returned event."""
    release, inspect = threading.Event(), line.service.station.inspect
    monkeypatch.setattr(line.service.station, "inspect", lambda part: (release.wait(60), inspect(part))[1])
    return release


def test_a_reply_is_predicts_json_and_is_on_record(line, tmp_path):
    (tmp_path / "bad.png").write_bytes(BAD)
    expected = predict(tmp_path / "model.tflite", tmp_path / "bad.png")[0].as_json()
    reply = line.post(BAD, "<b>零件 7&x=1").json()
    assert {key: reply[key] for key in expected} == expected | {"image": "<b>零件 7&x=1", "verdict": "fail"}
    assert (reply["part_id"], reply["image_sha256"]) == ("<b>零件 7&x=1", hashlib.sha256(BAD).hexdigest())
    assert abs(datetime.fromisoformat(reply["time"]) - datetime.now(UTC)) < timedelta(hours=1)
    assert line.records() == [reply]
    assert (line.folder / reply["kept"]).read_bytes() == BAD
    assert line.post(GOOD).json()["verdict"] == "pass"
    assert 'tfdefect_verdicts_total{verdict="fail"} 1.0' in line.client.get("/metrics").text


def test_of_very_many_defects_those_that_decide_are_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "MOST_DEFECTS", 2)
    (tmp_path / "rules.toml").write_text("[classes.scratch]\nmax_length_px = 20")
    with running(tmp_path, rules=tmp_path / "rules.toml") as line:
        reply = line.post(encoded(*((x, 0, x + 4, 4) for x in range(0, 40, 8)), (0, 40, 50, 44, 220))).json()
    assert sorted(each["effect"] for each in reply["defects"]) == ["fail", "tolerated"]
    assert reply["defects_left_out"] == 4


def test_bad_requests_are_errors_that_name_their_part(line):
    replies = [
        line.post(b"", "empty"),
        line.post(BAD[:-30], "cut"),
        line.post(bytes(10_001), "large"),
        line.post(iter([bytes(6000)] * 2), "large, in chunks"),
        line.client.post("/inspect?part_id=form", files={"image": GOOD}),
    ]
    assert [reply.status_code for reply in replies] == [200, 200, 413, 413, 415]
    assert [reply.json() for reply in replies] == line.records(verdicts=["error"])
    assert [record["part_id"] for record in line.records()] == ["empty", "cut", "large", "large, in chunks", "form"]
    assert line.post(GOOD, "x" * 201).status_code == 400


def test_a_client_that_sends_all_before_it_reads_still_hears_the_refusal(line):
    with closing(HTTPConnection(line.service.url.removeprefix("http://"), timeout=60)) as client:
        client.request("POST", "/inspect", bytes(30_000_000), {"Connection": "close"})
        assert client.getresponse().status == 413


def test_every_address_is_described_and_no_page_needs_the_network(line):
    paths = line.client.get("/openapi.json").json()["paths"]
    line.post(BAD)
    for path, methods in paths.items():
        for method, call in methods.items():
            reply = line.client.request(method, path.format(id=1), json={"decision": "good"})
            assert reply.status_code == 200 and call["summary"][:20] in line.client.get("/docs").text.replace(
                "&#39;", "'"
            )
    for page in "/", "/docs", "/page.css", "/live.js", "/review.js", "/common.js", "/docs.js":
        reply = line.client.get(page)
        assert "://" not in reply.text and "default-src 'self'" in reply.headers["content-security-policy"]


def test_other_origins_and_host_names_are_refused(line):
    for headers in (
        {"origin": "http://localhost:1"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
        {"host": "shop.example"},
    ):
        for reply in line.post(GOOD, headers=headers), line.client.get("/overview", headers=headers):
            assert (reply.status_code, reply.json()["verdict"]) == (403, "error")
    assert line.records() == []
    assert line.post(GOOD, headers={"origin": line.service.url, "sec-fetch-site": "same-origin"}).status_code == 200


def test_another_address_needs_a_token_which_guards_all_data(tmp_path):
    with pytest.raises(TfdefectError, match="needs a token"):
        Service("model.tflite", host="0.0.0.0")
    with pytest.raises(TfdefectError, match="16 or more"):
        Service("model.tflite", token="")
    with running(tmp_path, token=TOKEN) as line:
        assert line.post(BAD, headers={"authorization": f"Bearer {TOKEN}", "host": "line.example"}).status_code == 200
        assert line.post(GOOD, headers={"authorization": f"Bearer {TOKEN}x"}).status_code == 401
        for path in "/health", "/metrics", "/overview", "/queue", "/records/1/picture":
            assert line.client.get(path).status_code == 401
        assert line.review(1, "good").status_code == 401


def test_overload_is_refused_while_the_work_is_still_held(line, monkeypatch):
    monkeypatch.setattr(intake, "MOST_WAITING", 4 - line.service.station.workers)
    release = hold(line, monkeypatch)
    with ThreadPoolExecutor(10) as pool:
        asked = [pool.submit(line.post, GOOD, str(number)) for number in range(10)]
        until(lambda: sum(each.done() for each in asked) == 6)
        release.set()
    replies = [each.result() for each in asked]
    assert [reply.json()["part_id"] for reply in replies] == list(map(str, range(10)))
    assert sorted((r.status_code, r.json()["verdict"]) for r in replies) == [(200, "pass")] * 4 + [(503, "error")] * 6


def test_a_request_that_would_wait_long_is_refused(line, monkeypatch):
    line.post(GOOD)
    monkeypatch.setattr(intake, "LONGEST_WAIT", 0)
    release = hold(line, monkeypatch)
    with ThreadPoolExecutor(3) as pool:
        asked = [pool.submit(line.post, GOOD) for _ in range(line.service.station.workers + 1)]
        first = until(lambda: [each.result() for each in asked if each.done()])
        release.set()
    assert [reply.status_code for reply in first] == [503] and line.post(GOOD).status_code == 200


def test_a_late_verdict_is_an_error_also_on_record(tmp_path, monkeypatch):
    with running(tmp_path, deadline=0.05) as line:
        release = hold(line, monkeypatch)
        reply = line.post(GOOD, "late")
        release.set()
        until(lambda: "tfdefect_inspect_seconds_count 1" in line.client.get("/metrics").text)
    assert (reply.status_code, reply.json()["verdict"]) == (503, "error")
    assert line.records() == [reply.json()]


def test_a_stalled_disk_never_gives_a_late_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "STORING", 0.01)
    with running(tmp_path, deadline=0.5) as line:
        release, add = threading.Event(), line.service.station.store.add
        monkeypatch.setattr(line.service.station.store, "add", lambda *each: (release.wait(60), add(*each))[1])
        reply = line.post(GOOD, "7").json()
        release.set()
        until(lambda: line.records(verdicts=["error"], part_id="7"))
    assert (reply["verdict"], reply["part_id"], reply["id"]) == ("error", "7", None)


def test_what_cannot_be_recorded_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    with running(tmp_path, keep_passes=0) as line:
        with closing(sqlite3.connect(line.folder / database.DATABASE)) as other:
            other.execute("BEGIN IMMEDIATE")
            reply = line.post(GOOD, "7")
            assert line.client.get("/health").status_code == 503
        assert (reply.status_code, *map(reply.json().get, ["verdict", "id", "part_id"])) == (503, "error", None, "7")
        (line.folder / database.IMAGES).touch()
        assert "could not be recorded" in line.post(BAD).json()["reasons"][0]
        (line.folder / database.IMAGES).unlink()
        assert line.post(BAD).json()["id"] == 2
        assert [record["verdict"] for record in line.records()] == ["error", "fail"] and not line.problems()
        (line.folder / database.DATABASE).unlink()
        assert line.post(GOOD).json()["verdict"] == "error"


def test_new_files_are_taken_up_under_load_and_broken_ones_are_not(tmp_path):
    rules, finished = tmp_path / "rules.toml", threading.Event()
    rules.write_text("mm_per_pixel = 0.1")

    def client(number):
        replies = []
        while not finished.wait(0.02) and len(replies) < 5000:
            left = 2 * (len(replies) % 8)
            reply = line.post(encoded((left, 8 * number, left + 20, 8 * number + 4)), f"{number} {left}").json()
            assert (reply["part_id"], reply["defects"][0]["box"][:2]) == (f"{number} {left}", [left, 8 * number])
            replies.append(reply["inspector"])
        return replies

    with running(tmp_path, rules=rules) as line, ThreadPoolExecutor(3) as pool:
        clients = [pool.submit(client, number) for number in range(3)]
        try:
            first = line.post(BAD).json()
            (tmp_path / "model.tflite").write_bytes(b"half a copy")
            assert "old ones stay" in until(lambda: line.problems().get("model"))
            assert line.post(BAD).json()["inspector"] == first["inspector"]
            write_tflite(tmp_path / "model.tflite", threshold=0.6)
            rules.write_text("mm_per_pixel = 0.1\n[classes.scratch]\nmax_length_mm = 5")
            until(lambda: line.post(BAD).json()["verdict"] == "pass")
            assert "model" not in line.problems()
        finally:
            finished.set()
        assert first["verdict"] == "fail" and all(each.result() for each in clients)


def test_the_command_explains_what_stops_it(line, tmp_path):
    model, port = str(tmp_path / "model.tflite"), line.service.url.rpartition(":")[2]
    for options, message in (
        (["--port", port], "Cannot listen"),
        (["--port", "0", "--records", str(line.folder)], "Another service"),
        (["--watch", str(tmp_path / "absent")], "no folder"),
        (["--watch", str(tmp_path), "--records", str(tmp_path / "inside")], "judged again"),
        (["--mqtt", "http://me:secret@127.0.0.1"], "should be like"),
    ):
        done = CliRunner().invoke(main, ["serve", model, *options])
        assert done.exit_code == 1 and message in done.output and "secret" not in done.output
