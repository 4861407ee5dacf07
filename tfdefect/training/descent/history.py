"""The course of a run: a CSV, a plot and TensorBoard logs, with one row per validation."""

import csv
from pathlib import Path

import tensorflow as tf

from tfdefect.core.files import atomic

POSITION = ("step", "epoch", "seconds", "step_seconds", "wait_seconds")
TIE = 0.0075
"""Later weights that score this little less are kept all the same: that is one image in a small validation set."""
Row = dict[str, float]


class History:
    def __init__(self, folder: Path, rows: list[Row]) -> None:
        self.folder, self.rows = folder, rows

    def add(self, row: Row) -> None:
        if not hasattr(self, "board"):
            self.board = tf.summary.create_file_writer(str(self.folder / "logs"))
        self.rows.append(row)
        with self.board.as_default(step=int(row["step"])):
            for name, value in row.items():
                if name not in POSITION:
                    tf.summary.scalar(name, value)
        self.board.flush()
        with atomic(self.folder / "history.csv") as draft, draft.open("w", newline="") as file:
            table = csv.DictWriter(file, list(row))
            table.writeheader()
            table.writerows({name: f"{value:.7g}" for name, value in each.items()} for each in self.rows)

    def plot(self) -> None:
        from matplotlib.figure import Figure

        figure = Figure((9, 3.4), layout="constrained")
        epochs = [row["epoch"] for row in self.rows]
        losses, scores = figure.subplots(1, 2)
        for name in (name for name in self.rows[0] if name not in POSITION):
            axes = losses if name.startswith("loss") else scores
            label = {"loss": "total", "score": "selection score"}.get(name, name.removeprefix("loss_"))
            axes.plot(epochs, [row[name] for row in self.rows], marker=".", label=label)
        highest = max(row["score"] for row in self.rows)
        best = next(row for row in reversed(self.rows) if row["score"] >= highest - TIE)
        scores.axvline(best["epoch"], color="grey", linestyle=":", label="weights kept")
        for axes, title in (losses, "Training loss"), (scores, "Validation"):
            axes.set(title=title, xlabel="epoch")
            axes.legend(fontsize="small")
        with atomic(self.folder / "history.png") as draft:
            figure.savefig(draft)
