"""Train, export to int8, and score and time that file on the test split. Prints one JSON line.

usage: accuracy.py DATA RUN [options of `tfdefect train`]
"""

import json
import sys
from pathlib import Path

from measuring import require, scores, tfdefect

if __name__ == "__main__":
    data, run, options = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]
    require(data)
    file = run.with_suffix(".tflite")
    line = {"data": str(data), "options": options, "train_s": tfdefect("train", data, "--out", run, *options)[1]}
    summary, line["export_s"] = tfdefect("export", run, "--format", "tflite", "--out", file)
    print(summary, file=sys.stderr)
    line |= {"int8": scores(file, data), "float32": scores(run, data), "megabytes": file.stat().st_size / 1e6}
    photos = (data.parent if data.is_file() else data) / "test" / "images"
    print(json.dumps(line | json.loads(tfdefect("benchmark", file, photos, "--json")[0])))
