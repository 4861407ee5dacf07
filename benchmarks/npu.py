"""The share of each int8 file's multiplications that Arm's Vela puts on an Ethos-U NPU, and what stays on the CPU.

usage: npu.py FILE.tflite...   with `vela` (pip install ethos-u-vela) on the PATH
"""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tfdefect.export import flatbuffers

NPUS = "ethos-u55-256", "ethos-u85-256"
NAMES = {number: name for name, number in vars(flatbuffers.OPERATORS).items() if name.isupper()}


def compiled(file, npu):
    with tempfile.TemporaryDirectory() as folder:
        command = ["vela", file, "--accelerator-config", npu, "--output-dir", folder]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return flatbuffers.read(next(Path(folder).glob("*.tflite")).read_bytes())


if __name__ == "__main__":
    for file in sys.argv[1:]:
        whole = flatbuffers.count_multiplications(flatbuffers.read(Path(file).read_bytes())).total()
        for npu in NPUS:
            model = compiled(file, npu)
            kinds = Counter(
                NAMES[flatbuffers.kind(model, each)] for graph in model.subgraphs for each in graph.operators
            )
            share, pieces = 1 - flatbuffers.count_multiplications(model).total() / whole, kinds.pop("CUSTOM", 0)
            print(f"{file} on {npu}: {share:.1%} of {whole / 1e6:.0f} million, in {pieces} pieces. Left: {dict(kinds)}")
