"""Verdicts on sets with clean parts, and from good parts alone: train, export to int8, and score the test split."""

import argparse
import json
import statistics
from pathlib import Path

from measuring import Results, require, speed, tfdefect

from tfdefect.core.threads import cores

RESULTS = Results("verdicts")
GOOD_ONLY = "bottle", "cookies", "solar-cells", "paper-bdp01", "paper-brg01", "paper-fvn02"
JOBS = {
    "magnetic-tile": ("magnetic-tile", "--minutes", 5),
    "magnetic-tile-300ms": ("magnetic-tile", "--minutes", 15, "--max-ms", 300),
    "ball-screws": ("ball-screws", "--minutes", 5),
    "aitex": ("aitex", "--minutes", 10),
    **{name: (f"good-only/{name}", "--model", "anomaly") for name in GOOD_ONLY},
    "magnetic-tile-good": ("magnetic-tile", "--model", "anomaly"),
    "magnetic-tile-good-300ms": ("magnetic-tile", "--model", "anomaly", "--max-ms", 300),
}
FIGURES = "image_auroc", "miou", "escapes", "escape_of", "stopped", "stopped_of"


def trial(data, run, *options):
    file = run.with_suffix(".tflite")
    line = {"cores": cores(), "train_s": tfdefect("train", data, "--out", run, *options)[1]}
    line["export_s"] = tfdefect("export", run, "--format", "tflite", "--out", file)[1]
    figures = json.loads(tfdefect("evaluate", file, data, "--json")[0])
    line |= {key: round(figures[key], 4) for key in FIGURES if figures.get(key) is not None}
    if figures.get("guard"):
        line["stopped_by_guard"] = figures["guard"]["good"]["count"]
    return line | {"megabytes": round(file.stat().st_size / 1e6, 2), "ms": speed(file, data)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the data sets")
    parser.add_argument("work", type=Path, help="takes the runs and their exports")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    chosen = parser.parse_args()
    require(chosen.folder)
    for name in chosen.jobs:
        data, *options = JOBS[name]
        for seed in sorted(set(chosen.seeds) - {line["seed"] for line in RESULTS.where(job=name)}):
            line = trial(chosen.folder / data, chosen.work / f"{name}-{seed}", *options, "--seed", seed)
            RESULTS.add({"job": name, "seed": seed} | line)
        lines = RESULTS.where(job=name)
        print(name, {key: statistics.median(line[key] for line in lines) for key in FIGURES if key in lines[0]})


if __name__ == "__main__":
    main()
