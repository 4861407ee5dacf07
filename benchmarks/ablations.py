"""Each paper's idea on and off, at the `edge` size: two runs side by side, on one core each (Linux).

The screen is off, so that the scores are the papers' networks' own.

usage: ablations.py DATA_FOLDER WORK [MINUTES [PAPER...]]
DATA_FOLDER holds neu-det, aitex, magnetic-tile and aluminium.
"""

import json
import subprocess
import sys
from pathlib import Path

from measuring import require, scores

PLAIN_RESNET = "--set network.rbn=false --set network.multi_scale=false"
PLAIN_UNET = "--set network.msca=false --set network.side_outputs=false --set loss.beta=0 --set loss.gamma=0"
FULL_NECK = (
    "--model mask-rcnn --set network.stem_kernel=7 --set network.fine_kernel=3 --set network.neck_width=24 "
    "--set input.height=352 --set input.width=448 --set train.crop=256 --set train.batch=4"
)
PAPERS = {
    "steel": ("neu-det/classes.csv", "--pretrained none", f"--pretrained none {PLAIN_RESNET}"),
    "phone": ("aitex", "--model cascade", "--model unet"),
    "fabric": ("magnetic-tile", "--pretrained none", f"--pretrained none {PLAIN_UNET}"),
    "ring": (
        "aluminium",
        "--model yolov3 --set network.strides=[4,8]",
        "--model yolov3 --set network.strides=[8,16,32]",
    ),
    "light-guide": ("aluminium", FULL_NECK, f"{FULL_NECK} --set network.pinfpn=false --set network.se_skips=false"),
}

if __name__ == "__main__":
    folder, work, minutes = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] if sys.argv[3:] else "2.5"
    require(folder)
    for paper in sys.argv[4:] or PAPERS:
        name, *options = PAPERS[paper]
        runs = {side: work / f"{paper}-{side}" for side in ("on", "off")}
        train = ["tfdefect", "train", folder / name, "--minutes", minutes, "--set", "screen.encoder=off"]
        processes = [
            subprocess.Popen(
                ["taskset", "-c", str(core), *train, "--out", run, *more.split()], stdout=subprocess.DEVNULL
            )
            for core, (run, more) in enumerate(zip(runs.values(), options, strict=True))
        ]
        if any([process.wait() for process in processes]):  # noqa: C419 (wait for both)
            sys.exit(f"{paper}: training failed")
        print(
            json.dumps({"paper": paper} | {side: scores(run, folder / name) for side, run in runs.items()}), flush=True
        )
