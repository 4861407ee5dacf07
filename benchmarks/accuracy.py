"""Train, export to int8, and score and time that file on the test split. Prints one JSON line.

usage: accuracy.py DATA RUN [options of `tfdefect train`]
"""

import json
import sys
from pathlib import Path

from measuring import history, require, scores, speed, tfdefect


def trial(data, run, *options):
    file = run.with_suffix(".tflite")
    line = {"train_s": tfdefect("train", data, "--out", run, *options)[1]}
    last = history(run)[-1]
    line |= {key: round(last[key], 2) for key in ("step_seconds", "wait_seconds")}
    summary, line["export_s"] = tfdefect("export", run, "--format", "tflite", "--out", file)
    print(summary, file=sys.stderr)
    return line | scores(file, data) | {"megabytes": round(file.stat().st_size / 1e6, 2), "ms": speed(file, data)}


if __name__ == "__main__":
    require(sys.argv[1])
    print(json.dumps(trial(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])))
