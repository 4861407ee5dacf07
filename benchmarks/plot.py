"""Draws the results of peers.py, beside the peers' scores, as docs/images/score-by-time.png."""

import statistics
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from peers import JOBS, RESULTS

if __name__ == "__main__":
    jobs = {name: job for name, job in JOBS.items() if job.peer and RESULTS.where(job=name)}
    figure = Figure((3.8 * len(jobs), 3.2), layout="constrained")
    for axes, (name, job) in zip(figure.subplots(1, len(jobs)), jobs.items(), strict=True):
        runs = RESULTS.where(job=name)
        budgets = sorted({run["minutes"] for run in runs})
        medians = [
            statistics.median(run[job.score] for run in RESULTS.where(job=name, minutes=minutes)) for minutes in budgets
        ]
        axes.plot(budgets, medians, color="C0", label="tfdefect, int8 (a dot per seed)")
        axes.plot([run["minutes"] for run in runs], [run[job.score] for run in runs], ".", color="C0")
        for run in runs:
            if run["cores"] == 1:
                place = run["minutes"], run[job.score]
                axes.annotate("one core", place, (0, 6), textcoords="offset points", ha="center", size="small")
        axes.plot(*zip(*job.peer_scores.items(), strict=True), "s--", color="C1", label=job.peer)
        ticks = sorted({*budgets, *job.peer_scores})
        axes.set(title=job.data, xlabel="Minutes of training", ylabel=job.title, xscale="log")
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.margins(0.1, 0.25)
        axes.legend(fontsize="small")
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "score-by-time.png")
