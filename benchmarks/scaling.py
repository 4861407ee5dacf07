"""Time and peak memory of check, train and predict on generated images, and on ten times as many.

python benchmarks/scaling.py [--images 400] [--commands check train predict]
"""

import argparse
import tempfile
from pathlib import Path

from measuring import apart, measure

COMMANDS = ["check", "train", "predict"]


def generate(folder: Path, images: int) -> Path:
    from tfdefect.synthetic import write_dataset

    return write_dataset(folder, images, kinds=["masks"])["masks"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=400)
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=COMMANDS, help="predict needs train")
    chosen = parser.parse_args()
    print("| Command | Images | Seconds | Peak MB |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for count in (chosen.images, 10 * chosen.images):
            data = apart(generate, Path(scratch, f"data{count}"), count)
            run = Path(scratch, f"run{count}")
            arguments = {
                "check": [data],
                "train": [data, "--epochs", 1, "--pretrained", "none", "--out", run],
                "predict": [run, *data.glob("**/images"), "--json"],
            }
            for name in (name for name in COMMANDS if name in chosen.commands):
                seconds, megabytes = measure(name, *arguments[name])
                print(f"| `{name}` | {count} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
