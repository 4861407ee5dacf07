"""Whether another Python, such as an aarch64 one under qemu-user, gives the verdicts and scores that this one does.

usage: other_processor.py "ITS COMMAND" MODEL IMAGES [MODEL IMAGES]...
"""

import json
import shlex
import subprocess
import sys

from line_load import COMMAND

from tfdefect.core.images import find_images

MOST_IMAGES = 30


def predictions(python, model, images):
    command = [*python, *COMMAND[1:], "predict", model, *images, "--json"]
    return [json.loads(line) for line in subprocess.run(command, stdout=subprocess.PIPE).stdout.splitlines()]


if __name__ == "__main__":
    for model, folder in zip(sys.argv[2::2], sys.argv[3::2], strict=True):
        images = find_images([folder])
        images = images[:: -(-len(images) // MOST_IMAGES)]
        here, there = (predictions(python, model, images) for python in ([sys.executable], shlex.split(sys.argv[1])))
        pairs = list(zip(here, there, strict=True))
        same = sum(one["verdict"] == other["verdict"] != "error" for one, other in pairs)
        gap = max(abs((one["score"] or 0) - (other["score"] or 0)) for one, other in pairs)
        print(f"{model}: {same} of {len(images)} verdicts are the same, and scores differ by at most {gap:.4f}")
