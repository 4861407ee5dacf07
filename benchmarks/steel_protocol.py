"""The steel paper's own experiment: its `paper` size on NEU-CLS, split 8:2, with its two ideas and without.

The test images are scored after every epoch, for the curves, and choose nothing: the result is the last epoch's.

usage: steel_protocol.py NEU_DET_FOLDER [with|without ...]
"""

import sys
import time
from pathlib import Path

from matplotlib.figure import Figure
from measuring import Results, require

from tfdefect.core.runtime import load_tensorflow
from tfdefect.evaluation import observe, quality
from tfdefect.inspection import Inspector
from tfdefect.training.data.sampling import Sampler
from tfdefect.training.planning import preparation

RESULTS = Results("steel_protocol")
TESTS = 360
SIDES = {"with": {}, "without": {"rbn": False, "multi_scale": False}}


def epochs(table, network):
    from tfdefect.models.backend import KerasBackend
    from tfdefect.training.descent.learner import Learner

    changes = {"size": "paper", "network": network, "screen": {"encoder": "off"}}
    dataset = preparation.read_data(table, changes)
    recipe, origin = preparation.prepare(changes, table, dataset, None)
    training, tests = dataset.split("train") + dataset.split("val"), dataset.split("test")
    learner, steps = Learner(recipe, origin.spec), len(training) // recipe.train.batch
    batches = learner.batches(Sampler(training, recipe, origin.spec), 0)
    inspector = Inspector(origin.spec, KerasBackend(learner.model))
    for epoch in range(recipe.epochs):
        start, numbers = time.process_time(), range(epoch * steps, (epoch + 1) * steps)
        losses = [learner.step(batches, at, (at + 1) / (steps * recipe.epochs))[0]["class"] for at in numbers]
        seconds = time.process_time() - start
        right = round(quality(observe(inspector, tests), origin.spec)[1] * len(tests))
        yield {"loss": round(sum(losses) / steps, 4), "right": right, "core_s": round(seconds, 1)}


def plot(file):
    figure = Figure((8, 3), layout="constrained")
    losses, errors = figure.subplots(1, 2)
    for line in RESULTS.where():
        numbers = range(1, len(line["loss"]) + 1)
        losses.plot(numbers, line["loss"], ".-", label=f"{line['side'].capitalize()} the two ideas")
        errors.plot(numbers, [TESTS - right for right in line["right"]], ".-")
    losses.set(title="Training loss", xlabel="Epoch", yscale="log")
    errors.set(title="Test images named wrongly", xlabel="Epoch")
    errors.set_yscale("symlog", linthresh=10)
    errors.set_yticks(ticks := [0, 5, 10, 30, 100], map(str, ticks))
    losses.legend()
    figure.savefig(file)


if __name__ == "__main__":
    require(sys.argv[1])
    load_tensorflow(training=True)
    for side in sys.argv[2:] or SIDES:
        if not RESULTS.where(side=side):
            rows = []
            for row in epochs(Path(sys.argv[1]) / "classes.csv", SIDES[side]):
                rows.append(row)
                print(side, len(rows), row, flush=True)
            RESULTS.add({"side": side} | {key: [row[key] for row in rows] for key in rows[0]})
    plot(Path(__file__).parents[1] / "docs" / "images" / "steel-curves.png")
