import http.client
import json
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from inspection_fakes import NETWORKS, Fake, gate, make_inspector, make_spec, picture, segment
from serving_stand_in import Signature, StandIn

from tfdefect.artifacts import model_files
from tfdefect.artifacts.description import encode_spec
from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import write_image
from tfdefect.inspection import describe, load, predict
from tfdefect.inspection.backends import rest, serving

BAD = picture((10, 20, 40, 24), size=(64, 150))


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(rest, "PAUSES", (0.001, 0.001))


def encoded(network, example=None):
    def run(image_bytes):
        files = [cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED) for file in image_bytes]
        return Fake(inspect=network)("inspect", [np.atleast_3d(file)[:, :, ::-1] for file in files])

    outputs = {name: ("float32", [-1, *np.shape(value)]) for name, value in (example or network)(picture()).items()}
    return Signature(run, {"image_bytes": ("string", [-1])}, outputs)


def signatures(spec, network=None, **others):
    """As a SavedModel of format version 1 has them, unless there are `others`."""
    return others | {
        "encoded": encoded(network or NETWORKS[spec.task], None if spec.gate else NETWORKS[spec.task]),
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
        assert describe(server.url) == local.spec


def test_deep_colour_pixels_arrive_unchanged():
    pixels, seen = np.random.default_rng(0).integers(0, 4096, (64, 64, 3), np.uint16), []
    spec = make_spec(input={"channels": 3, "bits": 12})
    with StandIn(signatures(spec, lambda image: seen.append(image) or segment(picture()))) as server:
        assert load(server.url).inspect(pixels).verdict == "pass"
    assert np.array_equal(seen[0], pixels)


def test_a_client_moves_to_a_new_version_with_its_own_description():
    with StandIn(signatures(make_spec()), version=9) as server:
        inspector, pinned, faint = load(server.url), load(server.url + "/versions/9"), picture((9, 9, 30, 30, 200))
        assert inspector.inspect(faint).verdict == "fail"
        server.versions = {10: signatures(make_spec(classes=["dent"], threshold=0.9))}
        assert inspector.inspect(faint).verdict == "pass"
        assert inspector.inspect(picture((9, 9, 30, 30))).defects[0].label == "dent"
        assert "Servable not found" in pinned.inspect(faint).reasons[0]


def test_a_label_names_its_own_version_and_is_followed(monkeypatch):
    with StandIn(signatures(make_spec())) as server:
        server.versions[2], server.labels["stable"] = signatures(make_spec(), lambda _: segment(picture())), 1
        inspector, bad = load(server.url + "/labels/stable"), picture((9, 9, 30, 30))
        assert (inspector.inspect(bad).verdict, load(server.url).inspect(bad).verdict) == ("fail", "pass")
        server.labels["stable"] = 2
        monkeypatch.setattr(serving, "LOOK_SECONDS", -1)
        assert inspector.inspect(bad).verdict == "pass"


def test_replies_are_rows_with_every_output_of_each_stage():
    def screen(image):
        return gate(image) | {"novelty": image[::8, ::8] / 255}

    stages = {"gate": encoded(screen), "inspect": encoded(segment)}
    stages |= {f"encoded_{name}": each for name, each in stages.items()}
    with StandIn(signatures(make_spec(gate=0.5), **stages)) as server:
        backend = serving.ServingBackend(server.url)
        assert set(backend("gate", picture()[None])) == {"defective", "novelty"}
        server.bytes_sent = 0
        numbers = backend("inspect", picture()[None])["probabilities"].size
        assert numbers == 64 * 64 * 2 and server.bytes_sent < 8 * numbers


def test_a_tile_skipped_by_a_gate_in_an_old_graph_is_a_doubt_below_that_gate():
    def cascade(image):
        return gate(image) | segment(image * (image.max() > 127))

    faint = picture((9, 9, 30, 30, 100))
    for threshold, verdict in (0.5, "pass"), (0.2, "review"):
        with StandIn(signatures(make_spec(threshold=threshold, gate=threshold), cascade)) as server:
            inspector = load(server.url)
            assert (inspector.inspect(faint).verdict, inspector.inspect(picture()).verdict) == (verdict, "pass")


def test_retries_are_bounded_and_a_dead_server_is_not_asked_again_at_once(monkeypatch):
    with StandIn(signatures(make_spec())) as server:
        inspector = load(server.url)
        server.faults += [503, "drop"]
        assert inspector.inspect(BAD).verdict == "fail"
        server.faults += ["drop"] * 3
        server.requests.clear()
        assert [inspector.inspect(picture()).verdict for _ in range(5)] == ["error"] * 5
        assert len(server.requests) == 3
        now = rest.time.monotonic
        monkeypatch.setattr(rest.time, "monotonic", lambda: now() + rest.DOWN_SECONDS)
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
