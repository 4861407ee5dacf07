"""Default training on generated parts unlike the real data sets: thin cracks, and small faults on plain and busy parts.

usage: made_up.py WORK MINUTES [CASE...]
"""

import json
import sys
from pathlib import Path

from accuracy import trial

from tfdefect.synthetic import write_dataset

CRACKS = {"images": 300, "size": (1250, 500), "defects": ["crack"], "defect_size": 100, "clean_share": 0.7}
FAULTS = {"images": 400, "size": (640, 640), "defect_size": 30}
CASES = {
    "cracks-masks": CRACKS,
    "faults-classes": FAULTS,
    "faults-masks": FAULTS,
    "faults-boxes": FAULTS,
    "faults-instances": FAULTS,
    "boards-boxes": FAULTS | {"images": 700, "surface": "board", "clean_share": 0, "colour": True},
}

if __name__ == "__main__":
    work, minutes = Path(sys.argv[1]), sys.argv[2]
    for case in sys.argv[3:] or CASES:
        parts, kind = case.split("-")
        if not (data := work / parts / kind).exists():
            kinds = [other.split("-")[1] for other in CASES if other.startswith(parts)]
            write_dataset(work / parts, kinds=kinds, **CASES[case])
        print(json.dumps({"case": case} | trial(data, work / case, "--minutes", minutes)), flush=True)
