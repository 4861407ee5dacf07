"""A loopback stand-in for TF Serving's REST API, after its specification and its source.

    signature = Signature(run, inputs={"image": ("uint8", [-1, 64, 64, 1])}, outputs={"scores": ("float32", [-1, 2])})
    with StandIn({"serving_default": signature}) as server:
        inspection.load(server.url)

`run(**arrays)` returns a dict of arrays. Strings, whose type is "string", are object arrays of bytes both ways.
"""

import base64
import json
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

ROUTE = re.compile(r"/v1/models/([^/:]+)(?:/versions/(\d+)|/labels/(\w+))?(/metadata|:predict)?")


@dataclass
class Signature:
    run: Callable
    inputs: dict
    """Name to (type name, shape), with -1 for any size."""
    outputs: dict


class RefusalError(Exception):
    """An HTTP status and a message."""


class StandIn:
    def __init__(self, signatures, name="model", version=1):
        self.name, self.versions = name, {version: signatures}
        self.labels = {}
        self.requests, self.bytes_sent = [], 0
        self.faults = []
        """What the next requests meet: an HTTP status, "drop" or "hang"."""
        self._stopped = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1/models/{name}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method, path, body):
        route = ROUTE.fullmatch(path)
        if not route or (method == "POST") != (route[4] == ":predict"):
            raise RefusalError(400, f"Malformed request: {method} {path}")
        name, wanted, label, verb = route.groups()
        if label and verb:  # the status endpoint ignores a label
            if label not in self.labels:
                raise RefusalError(400, f"Unrecognized servable version label: {label}")
            wanted = str(self.labels[label])
        versions = [number for number in self.versions if name == self.name and wanted in (None, str(number))]
        if not versions:
            choice = f"Specific({name}, {wanted})" if wanted else f"Latest({name})"
            raise RefusalError(404, f"Servable not found for request: {choice}")
        if verb is None:
            ready = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
            return {"model_version_status": [{"version": str(number), **ready} for number in versions]}
        signatures = self.versions[max(versions)]
        if verb == ":predict":
            return _predict(signatures, json.loads(body))
        return {
            "model_spec": {"name": name, "signature_name": "", "version": str(max(versions))},
            "metadata": {
                "signature_def": {"signature_def": {key: _definition(each) for key, each in signatures.items()}}
            },
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        stand_in, body = self.server.stand_in, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        stand_in.requests.append(self.path)
        fault = stand_in.faults.pop(0) if stand_in.faults else None
        if fault == "hang":
            stand_in._stopped.wait()
        if fault in ("drop", "hang"):
            return
        try:
            if fault:
                raise RefusalError(fault, "A fault that was asked for")
            status, reply = 200, stand_in.answer(self.command, self.path, body)
        except RefusalError as refusal:
            status, reply = refusal.args[0], {"error": refusal.args[1]}
        except Exception as error:
            status, reply = 400, {"error": str(error)}
        content = json.dumps(reply, indent=4 if "outputs" in reply else None).encode()  # columns: a number to a line
        stand_in.bytes_sent += len(content)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def _definition(signature):
    def tensors(described):
        return {
            name: {
                "dtype": "DT_" + {"float32": "float", "float64": "double"}.get(kind, kind).upper(),
                "tensor_shape": {"dim": [{"size": str(size), "name": ""} for size in shape], "unknown_rank": False},
                "name": f"{name}:0",
            }
            for name, (kind, shape) in described.items()
        }

    method = "tensorflow/serving/predict"
    return {"inputs": tensors(signature.inputs), "outputs": tensors(signature.outputs), "method_name": method}


def _predict(signatures, request):
    key = request.get("signature_name") or "serving_default"
    if key not in signatures:
        raise ValueError(f'Serving signature name: "{key}" not found in signature def')
    if ("instances" in request) == ("inputs" in request):
        raise ValueError("A request needs either 'instances' or 'inputs', and not both")
    signature, by_row = signatures[key], "instances" in request
    given = request["instances" if by_row else "inputs"]
    if by_row and _is_named(given[0]):
        given = {name: [row[name] for row in given] for name in given[0]}
    elif not _is_named(given):
        given = {next(iter(signature.inputs)): given}
    if set(given) != set(signature.inputs):
        raise ValueError(f"The inputs {sorted(given)} are not those of the signature, {sorted(signature.inputs)}")
    results = signature.run(**{name: _tensor(name, given[name], *signature.inputs[name]) for name in given})
    outputs = {name: _plain(np.asarray(results[name]).tolist(), name.endswith("_bytes")) for name in signature.outputs}
    if by_row and len({np.shape(results[name])[:1] for name in outputs} | {(len(request["instances"]),)}) > 1:
        raise ValueError("Tensors have inconsistent batch sizes")
    if len(outputs) == 1:
        return {"predictions" if by_row else "outputs": next(iter(outputs.values()))}
    if by_row:
        return {"predictions": [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]}
    return {"outputs": outputs}


def _is_named(value):
    return isinstance(value, dict) and set(value) != {"b64"}


def _tensor(name, value, kind, shape):
    if kind == "string":
        decode = np.frompyfunc(lambda v: base64.b64decode(v["b64"]) if isinstance(v, dict) else v.encode(), 1, 1)
        tensor = decode(np.array(value, object))
    elif np.array(value).dtype.kind not in ("if" if kind.startswith("float") else "ib"):
        raise ValueError(f"The JSON value of {name} is not of the expected type: {kind}")
    else:
        tensor = np.array(value, kind)
    if tensor.ndim != len(shape) or any(size not in (-1, real) for size, real in zip(shape, tensor.shape, strict=True)):
        raise ValueError(f"{name} has the shape {list(tensor.shape)}, and must have {list(shape)}")
    return tensor


def _plain(value, binary):
    if isinstance(value, list):
        return [_plain(each, binary) for each in value]
    if isinstance(value, bytes):
        return {"b64": base64.b64encode(value).decode()} if binary else value.decode()
    return value
