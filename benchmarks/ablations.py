"""Each paper's idea on and off, at the `edge` size, for the same steps, with three seeds.

The screen is off, so that the scores are the papers' networks' own: in float32, on the test split.

usage: ablations.py DATA_FOLDER WORK [PAPER...]
"""

import json
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from measuring import Results, history, require, tfdefect

RESULTS, SEEDS = Results("ablations"), (0, 1, 2)
FIGURES = "correct", "miou", "map50", "mask_map50", "image_auroc"


class Comparison(NamedTuple):
    data: str
    common: str
    """Options for both sides, which fix the number of steps."""
    sides: dict[str, list[str]]
    """The recipe's settings for each."""


PAPERS = {
    "steel": Comparison(
        "neu-det/classes.csv",
        "--pretrained none --epochs 12",
        {"with": [], "without": ["network.rbn=false", "network.multi_scale=false"]},
    ),
    "ring": Comparison(
        "ball-screws",
        "--model yolov3 --set train.crop=128 --epochs 10 --set input.detail=1 --set boxes.detections=100 "
        "--set train.precision=float32",
        {"with": ["network.strides=[4,8]"], "without": ["network.strides=[8,16,32]"]},
    ),
    "light-guide": Comparison(
        "ball-screws",
        "--model mask-rcnn --pretrained none --set train.crop=128 --epochs 9 --set input.detail=1 --set train.batch=6 "
        "--set train.learning_rate=3e-3 --set train.clean_share=0.25",
        {"with": [], "without": ["network.pinfpn=false", "network.se_skips=false"]},
    ),
    "phone": Comparison(
        "aitex", "--epochs 16", {name: [f"model='{name}'"] for name in ("cascade", "composite", "unet")}
    ),
    "fabric": Comparison(
        "magnetic-tile",
        "--epochs 5",
        {"with": [], "without": ["network.msca=false", "network.side_outputs=false", "loss.beta=0", "loss.gamma=0"]},
    ),
}


def trial(data, run, *options):
    tfdefect("train", data, "--out", run, "--set", "screen.encoder=off", *options)
    rows, figures = history(run), json.loads(tfdefect("evaluate", run, data, "--json")[0])
    line = {key: round(figures[key], 4) for key in FIGURES if figures.get(key) is not None}
    line |= {f"iou_{name}": round(own["iou"], 4) for name, own in figures["per_class"].items() if "iou" in own}
    return line | {"steps": int(rows[-1]["step"]), "validation": [round(row["score"], 3) for row in rows]}


def summary(lines):
    """The mean and the range of each figure."""
    columns = {key: [line[key] for line in lines] for key in lines[0] if key in FIGURES or key.startswith("iou_")}
    return {key: f"{statistics.mean(own):.3f} ({min(own):.3f} to {max(own):.3f})" for key, own in columns.items()}


if __name__ == "__main__":
    folder, work = Path(sys.argv[1]), Path(sys.argv[2])
    require(folder)
    for paper in sys.argv[3:] or PAPERS:
        data, common, sides = PAPERS[paper]
        for seed in SEEDS:
            for side, settings in sides.items():
                if not RESULTS.where(**(name := {"paper": paper, "side": side, "seed": seed})):
                    options = *common.split(), "--seed", seed, *(f"--set={each}" for each in settings)
                    RESULTS.add(name | trial(folder / data, work / f"{paper}-{side}-{seed}", *options))
        for side in sides:
            print(paper, side, summary(RESULTS.where(paper=paper, side=side)), flush=True)
