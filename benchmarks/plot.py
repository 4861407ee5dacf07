"""Draws the results of peers.py, beside the peers' scores, as docs/images/score-by-time.png."""

import statistics
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from peers import JOBS, RESULTS
from verdicts import RESULTS as VERDICTS

if __name__ == "__main__":
    jobs = {name: job for name, job in JOBS.items() if job.peer and RESULTS.where(job=name)}
    figure = Figure((3.8 * len(jobs), 3.2), layout="constrained")
    for axes, (name, job) in zip(figure.subplots(1, len(jobs)), jobs.items(), strict=True):
        runs = RESULTS.where(job=name)
        runs += [run | {"minutes": job.minutes} for run in VERDICTS.where(job=job.data) if name == "segment"]
        budgets = sorted({run["minutes"] for run in runs})
        medians = [statistics.median(run[job.score] for run in runs if run["minutes"] == each) for each in budgets]
        axes.plot(budgets, medians, color="C0", label="tfdefect, int8 (a dot per seed)")
        axes.plot([run["minutes"] for run in runs], [run[job.score] for run in runs], ".", color="C0")
        title = job.data + ", one core" * all(run["cores"] == 1 for run in runs)
        axes.plot(*zip(*job.peer_scores.items(), strict=True), "s--", color="C1", label=job.peer)
        ticks = sorted({*budgets, *job.peer_scores})
        axes.set(title=title, xlabel="Minutes of training", ylabel=job.title, xscale="log")
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.margins(0.1, 0.25)
        axes.legend(fontsize="small")
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "score-by-time.png")
