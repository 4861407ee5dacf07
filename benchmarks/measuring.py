"""What the benchmark scripts share: running the command as a user does, and timing it."""

import csv
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


class Results:
    """A script's runs, a line each in results/NAME.jsonl. Scripts skip a run that is there; delete it to repeat it."""

    def __init__(self, name):
        self.file = Path(__file__).with_name("results") / f"{name}.jsonl"

    def where(self, **wanted):
        lines = map(json.loads, self.file.read_text().splitlines()) if self.file.exists() else ()
        return [line for line in lines if wanted.items() <= line.items()]

    def add(self, line):
        with self.file.open("a") as file:
            print(json.dumps(line), file=file)


def tfdefect(*arguments):
    """Run the command. Returns its output and its wall-clock seconds; progress passes through on stderr."""
    start = time.monotonic()
    done = subprocess.run(["tfdefect", *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"tfdefect {arguments[0]} failed")
    return done.stdout, round(time.monotonic() - start, 1)


def history(run):
    with (run / "history.csv").open() as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def scores(model, data, split="test"):
    figures = json.loads(tfdefect("evaluate", model, data, "--split", split, "--json")[0])
    keys = "images", "correct", "miou", "image_auroc", "map50", "mask_map50", "verdicts"
    return {key: figures[key] for key in keys if figures.get(key) is not None}


def speed(model, data):
    """The median milliseconds from pixels to verdict, on the test images."""
    folder = (data.parent if data.is_file() else data) / "test"
    photos = folder / "images" if (folder / "images").exists() else folder
    return json.loads(tfdefect("benchmark", model, photos, "--json", "--seconds", 2)[0])["median_ms"]


def require(data):
    if not Path(data).exists():
        print(f"Skipped: {data} is absent.", file=sys.stderr)
        sys.exit(0)


def apart(function, *arguments):
    """Call it in a process of its own, so that its memory does not count towards what `measure` finds."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def measure(*arguments, program="tfdefect"):
    """Seconds and peak megabytes of one command. A child's peak starts from its parent's, so keep the caller small."""
    start = time.monotonic()
    process = subprocess.Popen([program, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{program} {arguments[0]} failed")
    return time.monotonic() - start, usage.ru_maxrss / 1024
