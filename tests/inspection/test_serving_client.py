import http.client
import json
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from inspection_fakes import NETWORKS, Fake, make_inspector, make_spec, picture, segment
from serving_stand_in import Signature, StandIn

from tfdefect.artifacts import model_files
from tfdefect.artifacts.description import encode_spec
from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import write_image
from tfdefect.inspection import load, predict
from tfdefect.inspection.backends import serving

BAD = picture((10, 20, 40, 24), size=(64, 150))


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(serving, "PAUSES", (0.001, 0.001))


def signatures(spec, network=None):
    def encoded(image_bytes):
        files = [cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED) for file in image_bytes]
        return Fake(inspect=network or NETWORKS[spec.task])("inspect", [np.atleast_3d(f)[:, :, ::-1] for f in files])

    outputs = {name: ("float32", [-1, *np.shape(value)]) for name, value in NETWORKS[spec.task](picture()).items()}
    return {
        "encoded": Signature(encoded, {"image_bytes": ("string", [-1])}, outputs),
        "describe": Signature(
            lambda request: {"description": np.array([encode_spec(spec)] * len(request), object)},
            {"request": ("int32", [-1])},
            {"description": ("string", [-1])},
        ),
    }


@pytest.mark.parametrize("task", NETWORKS)
def test_the_server_gives_the_local_result(task):
    local = make_inspector(task, classes=["划痕"], input={"tiled": True, "overlap": 16})
    with StandIn(signatures(local.spec)) as server:
        for ending in "", ":predict", "/versions/1", "/versions/1:predict":
            assert load(server.url + ending).inspect(BAD).as_json() == local.inspect(BAD).as_json()
        assert model_files.read_spec(server.url) == local.spec


def test_deep_colour_pixels_arrive_unchanged():
    pixels, seen = np.random.default_rng(0).integers(0, 4096, (64, 64, 3), np.uint16), []
    spec = make_spec(input={"channels": 3, "bits": 12})
    with StandIn(signatures(spec, lambda image: seen.append(image) or segment(picture()))) as server:
        assert load(server.url).inspect(pixels).verdict == "pass"
    assert np.array_equal(seen[0], pixels)


def test_a_hot_swap_cannot_mix_versions():
    with StandIn(signatures(make_spec()), version=9) as server:
        inspector = load(server.url)
        server.versions[10] = signatures(make_spec(), lambda _: segment(picture()))
        assert (inspector.inspect(BAD).verdict, load(server.url).inspect(BAD).verdict) == ("fail", "pass")
        del server.versions[9]
        assert "Servable not found" in inspector.inspect(BAD).reasons[0]


def test_retries_are_bounded_and_a_dead_server_is_not_asked_again_at_once(monkeypatch):
    with StandIn(signatures(make_spec())) as server:
        inspector = load(server.url)
        server.faults += [503, "drop"]
        assert inspector.inspect(BAD).verdict == "fail"
        server.faults += ["drop"] * 3
        server.requests.clear()
        assert [inspector.inspect(picture()).verdict for _ in range(5)] == ["error"] * 5
        assert len(server.requests) == 3
        now = serving.time.monotonic
        monkeypatch.setattr(serving.time, "monotonic", lambda: now() + serving.DOWN_SECONDS)
        assert inspector.inspect(picture()).verdict == "pass"


def test_a_hung_server_times_out(monkeypatch):
    with StandIn(signatures(make_spec())) as server:
        monkeypatch.setenv("TFDEFECT_TIMEOUT", "0.3")
        server.faults.append("hang")
        with pytest.raises(TfdefectError, match="timed out"):
            load(server.url)


def test_not_a_number_is_an_error():
    with StandIn(signatures(make_spec(), lambda image: segment(image * np.nan))) as server:
        assert "not finite" in load(server.url).inspect(BAD).reasons[0]


def test_a_server_that_is_dead_from_the_start_gives_every_image_an_error(tmp_path):
    for name in "ab":
        write_image(tmp_path / f"{name}.png", picture())
    with StandIn({}) as server:
        server.faults += ["drop"] * 3
        results = predict(server.url, tmp_path, csv=tmp_path / "results.csv")
    assert [result.verdict for result in results] == ["error"] * 2
    assert (tmp_path / "results.csv").read_text("utf-8-sig").count(",error,") == 2


def test_wrong_urls():
    with StandIn({}) as server:
        for url, cause in (server.url, "describe"), (server.url + "2", "404"), (server.url[:-16], "should be like"):
            with pytest.raises(TfdefectError, match=cause):
                load(url)
        with pytest.raises(TfdefectError, match="cannot be changed"):
            model_files.write_spec(server.url, make_spec())


def test_the_stand_in_follows_the_specification():
    def call(path, body=None):
        connection = http.client.HTTPConnection(urlsplit(server.url).netloc)
        connection.request("POST" if body else "GET", f"/v1/models/model{path}", body and json.dumps(body))
        with connection.getresponse() as response:
            return json.load(response)

    text, number = ("string", [-1]), ("float32", [-1])
    half = Signature(lambda x: {"y": x / 2}, {"x": number}, {"y": number})
    echo = Signature(lambda s: {"text": s, "raw_bytes": s}, {"s": text}, {"text": text, "raw_bytes": text})
    with StandIn({"serving_default": half, "echo": echo}) as server:
        assert call(":predict", {"instances": [1, 3]}) == {"predictions": [0.5, 1.5]}
        assert call(":predict", {"instances": [{"x": 1}]}) == {"predictions": [0.5]}
        assert call(":predict", {"inputs": [1]}) == call(":predict", {"inputs": {"x": [1]}}) == {"outputs": [0.5]}
        rows = call(":predict", {"signature_name": "echo", "instances": [{"b64": "aGk="}]})
        assert rows == {"predictions": [{"text": "hi", "raw_bytes": {"b64": "aGk="}}]}
        assert list(call(":predict", {"inputs": [1], "instances": [1]})) == ["error"]
        assert call("")["model_version_status"][0]["version"] == "1"
        definitions = call("/metadata")["metadata"]["signature_def"]["signature_def"]
        assert definitions["serving_default"]["inputs"]["x"]["dtype"] == "DT_FLOAT"
