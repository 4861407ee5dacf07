"""The comparison with the peers: default training, int8 export, and scores on the test split."""

import argparse
import json
import shlex
import statistics
import subprocess
from pathlib import Path
from typing import NamedTuple

from accuracy import trial
from measuring import Results, require, speed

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


JOBS = {
    "classify": Job("neu-det/classes.csv", 0.5, "correct", "Right, of 360", "ResNet-18", {1: 358}),
    "segment": Job("magnetic-tile", 5, "miou", "mIoU", "U-Net", {10: 0.480}),
    "detect": Job("neu-det", 10, "map50", "mAP50", "YOLO11n, from scratch", {10: 0.521, 30: 0.643}),
    "instances": Job("aluminium", 5, "mask_map50", "Mask mAP50", "YOLO11n-seg, from scratch", {10: 0.478}),
}


def compare_speed(command, folder, work, jobs):
    """Time the peers and then our files, since a machine's speed drifts."""
    output = subprocess.run(shlex.split(command), stdout=subprocess.PIPE, text=True, check=True).stdout
    peers = json.loads(output.splitlines()[-1])
    for name in jobs:
        files = work.glob(f"{name}-{JOBS[name].minutes * 60:g}s-*.tflite")
        ours = statistics.median(speed(file, folder / JOBS[name].data) for file in files)
        runtime, theirs = min(peers[name].items(), key=lambda pair: pair[1])
        print(f"{name}: {ours:.2f} ms against {theirs:.2f} ms on {runtime}, {theirs / ours:.1f} times as fast")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds neu-det, magnetic-tile and aluminium")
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
            line = trial(chosen.folder / job.data, run, "--minutes", minutes, "--seed", seed)
            RESULTS.add({"job": name, "minutes": minutes, "seed": seed, "cores": cores()} | line)
        found = [line[job.score] for line in RESULTS.where(job=name, minutes=minutes)]
        print(f"{name}, {minutes:g} minutes: {job.title} {statistics.median(found):.3g}, the median of {found}")
    if chosen.latency:
        compare_speed(chosen.latency, chosen.folder, chosen.work, chosen.jobs)


if __name__ == "__main__":
    main()
