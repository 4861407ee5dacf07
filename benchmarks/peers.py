"""The comparison with the peers: default training, int8 export, and scores on the test split."""

import argparse
import json
import shlex
import shutil
import statistics
import subprocess
from pathlib import Path
from typing import NamedTuple

from accuracy import trial
from measuring import Results, require, speed, tfdefect

from tfdefect.core.threads import cores

RESULTS = Results("peers")


class Job(NamedTuple):
    data: str
    minutes: float
    score: str
    title: str
    peer: str
    peer_scores: dict[float, float]
    """By minutes of training."""
    options: str = ""


JOBS = {
    "classify": Job("neu-det/classes.csv", 0.5, "correct", "Right, of 360", "ResNet-18", {1: 358}),
    "segment": Job("magnetic-tile", 5, "miou", "mIoU", "U-Net", {10: 0.480}),
    "detect": Job("neu-det", 10, "map50", "mAP50", "YOLO11n, from scratch", {10: 0.521, 30: 0.643}),
    "detect-50ms": Job("neu-det", 60, "map50", "mAP50", "", {}, "--max-ms 50"),
    "instances": Job(
        "ball-screws", 10, "mask_map50", "Mask mAP50", "YOLO11n-seg, from scratch", {20: 0.624}, "--model mask-rcnn"
    ),
}


def without_screen(run):
    """An export of the run's network alone, for its time only: the thresholds are those of the whole."""
    bare = run.with_name(f"bare-{run.name}")
    if not (file := bare.with_suffix(".tflite")).exists():
        description = Path(shutil.copytree(run, bare, dirs_exist_ok=True), "tfdefect.json")
        spec = json.loads(description.read_text())
        description.write_text(json.dumps(spec | {"guard": None, "evidence": False, "gate": None}))
        tfdefect("export", bare, "--format", "tflite", "--out", file, "--max-loss", 100)
    return file


def compare_speed(command, folder, work, jobs):
    """Time the peers and then our files, since a machine's speed drifts."""
    runs = {name: work / f"{name}-{JOBS[name].minutes * 60:g}s-0" for name in jobs if JOBS[name].peer}
    files = {
        name: {"as shipped": run.with_suffix(".tflite"), "no screen": without_screen(run)} for name, run in runs.items()
    }
    output = subprocess.run(shlex.split(command), stdout=subprocess.PIPE, text=True, check=True).stdout
    peers = json.loads(output.splitlines()[-1])
    for name, own in files.items():
        runtime, theirs = min(peers[name].items(), key=lambda pair: pair[1])
        for kind, file in own.items():
            ours = statistics.median(speed(file, folder / JOBS[name].data) for _ in range(3))
            print(f"{name}, {kind}: {ours:.2f} ms against {theirs:.2f} on {runtime}, {theirs / ours:.1f} times as fast")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds neu-det, magnetic-tile and ball-screws")
    parser.add_argument("work", type=Path, help="takes the runs and their exports")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--minutes", type=float, help="instead of each job's own")
    parser.add_argument("--latency", metavar="COMMAND", help="prints the peers' times: {job: {runtime: ms}}")
    chosen = parser.parse_args()
    require(chosen.folder)
    for name in chosen.jobs:
        job = JOBS[name]
        minutes = chosen.minutes or job.minutes
        for seed in sorted(set(chosen.seeds) - {line["seed"] for line in RESULTS.where(job=name, minutes=minutes)}):
            run = chosen.work / f"{name}-{minutes * 60:g}s-{seed}"
            line = trial(chosen.folder / job.data, run, "--minutes", minutes, "--seed", seed, *job.options.split())
            RESULTS.add({"job": name, "minutes": minutes, "seed": seed, "cores": cores()} | line)
        found = [line[job.score] for line in RESULTS.where(job=name, minutes=minutes)]
        print(f"{name}, {minutes:g} minutes: {job.title} {statistics.median(found):.3g}, the median of {found}")
    if chosen.latency:
        compare_speed(chosen.latency, chosen.folder, chosen.work, chosen.jobs)


if __name__ == "__main__":
    main()
