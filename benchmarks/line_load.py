"""What `tfdefect serve` adds to a verdict's time, its throughput beside `predict`'s, and its memory. Linux only.

python benchmarks/line_load.py MODEL [--images FOLDER] [--requests 100000] [--seconds 130]

The memory run ends at --requests or after --seconds, whichever comes first, and says how many requests it made.
"""

import argparse
import itertools
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from tfdefect.core.images import find_images, read_image_bytes
from tfdefect.inspection import describe, load
from tfdefect.synthetic.surfaces import draw_part

COMMAND = [sys.executable, "-c", "from tfdefect_cli.main import main; main()"]
CLIENTS, ROUNDS = 8, 3


def made_parts(model, count=50):
    """PNG files of the size of the model's images, one in five with a scratch."""
    size, rng = describe(model).input, np.random.default_rng(0)
    shape = size.largest if all(size.largest) else (size.height, size.width)
    parts = (draw_part(rng, shape, "brushed", ["scratch"] * (n % 5 == 0), 18, size.channels == 3) for n in range(count))
    return [cv2.imencode(".png", pixels[..., ::-1])[1].tobytes() for pixels, _ in parts]


class Client:
    """HTTP on one kept connection, by hand, since the clients share the cores with the service."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies = self.socket.makefile("rb")

    def post(self, image, part):
        head = f"POST /inspect?part_id={part} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(image)}\r\n\r\n"
        self.socket.sendall(head.encode() + image)
        head = b"".join(iter(lambda: self.replies.readline() or b"\r\n", b"\r\n"))
        reply = json.loads(self.replies.read(int(re.search(rb"content-length: (\d+)", head)[1])))
        assert reply["part_id"] == str(part), reply
        return reply["verdict"]


@contextmanager
def serving(model, records):
    command = [*COMMAND, "serve", model, "--port", "0", "--records", records, "--keep-gb", "0.1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as service:
        try:
            yield service.pid, int(next(filter(None, (re.search(r":(\d+),", line) for line in service.stderr)))[1])
        finally:
            service.terminate()


def timed(job, images, seconds):
    times, end = [], time.monotonic() + seconds
    while time.monotonic() < end or len(times) % len(images):
        start = time.perf_counter()
        job(images[len(times) % len(images)])
        times.append(1000 * (time.perf_counter() - start))
    return times


def crowd(clients, images, count):
    """The verdicts of so many requests, and those a second that were not `error`."""
    numbers, start = iter(range(count)), time.monotonic()
    with ThreadPoolExecutor(len(clients)) as pool:
        each = list(pool.map(lambda client: [client.post(images[n % len(images)], n) for n in numbers], clients))
    verdicts = Counter(itertools.chain(*each))
    return verdicts, (count - verdicts["error"]) / (time.monotonic() - start)


def predict_rate(model, folder):
    """Images a second from `predict --json`'s first line to its last, so without its start."""
    with subprocess.Popen([*COMMAND, "predict", model, folder, "--json"], stdout=subprocess.PIPE) as command:
        moments = [time.monotonic() for _ in command.stdout]
    return (len(moments) - 1) / (moments[-1] - moments[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--images", type=Path, help="a folder of the model's own kind of part; else they are drawn")
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=130)
    arguments = parser.parse_args()
    model, inspector = arguments.model, load(arguments.model)
    files = find_images([arguments.images]) if arguments.images else []
    images = [file.read_bytes() for file in files[:: max(len(files) // 50, 1)]] or made_parts(model)
    with tempfile.TemporaryDirectory() as work, serving(model, Path(work, "records")) as (process, port):
        clients, alone, served, predicted, rates = [Client(port) for _ in range(CLIENTS)], [], [], [], []
        for _ in range(ROUNDS):
            alone += timed(lambda image: inspector.inspect(read_image_bytes(image)), images, 2)
            served += timed(lambda image: clients[0].post(image, 0), images, 2)
        count, folder = len(images) * max(1, round(4 * crowd(clients, images, 200)[1] / len(images))), Path(work, "in")
        folder.mkdir()
        for number in range(count):
            (folder / f"{number:06}.png").write_bytes(images[number % len(images)])
        for _ in range(ROUNDS):
            predicted.append(predict_rate(model, folder))
            rates.append(crowd(clients, images, count)[1])
        verdicts, memory, end = Counter(), {}, time.monotonic() + arguments.seconds
        while verdicts.total() < arguments.requests and time.monotonic() < end:
            verdicts += crowd(clients, images, min(1000, arguments.requests - verdicts.total()))[0]
            resident = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]
            memory[verdicts.total()] = round(int(resident) / 1024, 1)
    figures = {
        "image_kb": round(median(map(len, images)) / 1000),
        "decode_and_inspect_ms": round(median(alone), 2),
        "request_ms": round(median(served), 2),
        "added_ms": round(median(served) - median(alone), 2),
        "predict_per_s": round(median(predicted)),
        "eight_clients_per_s": round(median(rates)),
        "share_of_predict": round(median(rates) / median(predicted), 2),
        "requests": verdicts.total(),
        "verdicts": verdicts,
        "resident_mb": dict(list(memory.items())[:: -max(len(memory) // 10, 1)][::-1]),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
