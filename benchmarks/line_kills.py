"""Kill `tfdefect serve --watch` at random times while files are dropped, and count each file's records.

python benchmarks/line_kills.py MODEL [--files 10000] [--kills 20]
"""

import argparse
import hashlib
import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from line_load import COMMAND, made_parts

from tfdefect import TfdefectError
from tfdefect.line import read_records

AHEAD = 300
"""How far the camera runs ahead of the records, so that files are dropped from the first kill to the last."""


def recorded(folder):
    with suppress(TfdefectError):
        return next(read_records(folder, last=1), {"id": 0})["id"]
    return 0


def drop(camera, records, images, count):
    for number in range(count):
        while number % 50 == 0 and number > recorded(records) + AHEAD:
            time.sleep(0.05)
        content = images[number % len(images)]
        with (camera / f"{number}.png").open("wb", buffering=0) as file:
            file.write(content[: len(content) // 2])
            time.sleep(0.3 if number % 500 == 0 else 0)
            file.write(content[len(content) // 2 :])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=20)
    arguments = parser.parse_args()
    images, count, rng = made_parts(arguments.model), arguments.files, random.Random(0)
    with tempfile.TemporaryDirectory() as work:
        camera, folder, killed_at = Path(work, "camera"), Path(work, "records"), []
        camera.mkdir()
        threading.Thread(target=drop, args=(camera, folder, images, count), daemon=True).start()
        command = [*COMMAND, "serve", arguments.model, "--port", "0", "--watch", camera, "--records", folder]
        for target in [*sorted(rng.sample(range(1, count - AHEAD), arguments.kills)), count]:
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as service:
                try:
                    target, end = min(max(target, recorded(folder) + 1), count), time.monotonic() + 600
                    while recorded(folder) < target:
                        if service.poll() is not None or time.monotonic() > end:
                            sys.exit("The service stopped or stalled.")
                        time.sleep(0.02)
                    time.sleep(rng.uniform(0, 0.03) if target < count else 3)
                finally:
                    service.kill()
            killed_at.append(recorded(folder))
        records = list(read_records(folder))
        times = Counter(int(record["part_id"]) for record in records)
        hashes = [hashlib.sha256(image).hexdigest() for image in images]
        kept = {folder / record["kept"] for record in records if record["kept"]}
        faults = {
            "missing": sum(not times[number] for number in range(count)),
            "repeated": sum(each > 1 for each in times.values()),
            "wrong_image": sum(each["image_sha256"] != hashes[int(each["part_id"]) % len(images)] for each in records),
            "errors": sum(record["verdict"] == "error" for record in records),
            "kept_images_astray": len(kept ^ set(folder.rglob("*.png"))),
        }
    print(json.dumps({"files": count, "killed_at": killed_at[:-1], "records": len(records), **faults}))
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
