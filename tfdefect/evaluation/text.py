"""An evaluation's figures as tables of text, which the terminal and the report both show."""

import textwrap
from collections.abc import Sequence

from tfdefect.artifacts.description import Thresholds
from tfdefect.core.terminal import layout, printable
from tfdefect.evaluation.figures import Figures
from tfdefect.evaluation.metrics.rates import Rate, counted, percent
from tfdefect.evaluation.metrics.scores import NAMES

Table = list[list[str]]
"""The first row is the heading."""
BY_CLASS = {
    "precision": "Precision",
    "recall": "Recall",
    "ap50": "AP50",
    "ap50_95": "AP50:95",
    "mask_ap50": "Mask AP50",
    "mask_ap50_95": "Mask AP50:95",
    "iou": "IoU",
    "pixel_precision": "Pixel precision",
    "pixel_recall": "Pixel recall",
}


def interval_text(rate: Rate) -> str:
    if not rate.interval:
        return "optimistic, no interval"
    parts = f", on {counted(rate.parts, 'part')}" if rate.parts else ""
    return f"95% interval {percent(rate.interval[0])} to {percent(rate.interval[1])}{parts}"


def threshold_text(value: float) -> str:
    """With enough digits to tell it from 0 and from 1."""
    return f"{value:.3g}" if value < 0.999 else f"{value:.6g}"


def headline(figures: Figures) -> list[tuple[str, Rate, str, str]]:
    """The name, rate and unit of each leading figure, and the side that it is about."""
    verdicts = figures.verdicts
    lines = [
        ("Escapes", verdicts.escapes, "defective images passed", "defective"),
        ("Overkill", verdicts.overkill, "clean images failed", "clean"),
        ("Good parts stopped", verdicts.stopped, "good images in fail or review", "clean"),
    ]
    if guard := figures.guard:
        lines.append(("Caught by guard alone", guard.defective, "defective images", "defective"))
        lines.append(("Stopped by guard alone", guard.good, "good images", "clean"))
    if defects := figures.per_defect:
        lines.append(("Missed defects", defects.missed, "labelled defects not found", "defective"))
        lines.append(("False detections", defects.false_detections, "detections on no label", "clean"))
    return lines


def sides(figures: Figures, verdict: str | None = None) -> str:
    """How many images of each side there are, or have this verdict."""
    tallies = figures.outcomes.tallies.items()
    counts = {side: tally[verdict] if verdict else sum(tally.values()) for side, tally in tallies}
    counts["unreadable"] = len(figures.unreadable) * (verdict != "review")
    return ", ".join(f"{count:,} {side}" for side, count in counts.items() if count or side in ("defective", "clean"))


def tolerated(figures: Figures) -> str:
    """What became of the images whose labelled defects the rules allow; empty if there are none."""
    return ", ".join(
        f"{count:,} {verdict}" for verdict, count in figures.outcomes.tallies["tolerated"].items() if count
    )


def auroc(figures: Figures) -> str:
    value = figures.scores.overall["image_auroc"]
    return "not measured" if value is None else f"{value:.3f}"


def overall(figures: Figures) -> dict[str, str]:
    """Empty for a model that names no classes, whose one score leads the verdicts."""
    if (confusion := figures.scores.confusion) is None:
        return {}
    values = figures.scores.overall
    scores = {name: f"{values[key]:.3f}" for key, name in NAMES.items() if values.get(key) is not None}
    scores["accuracy"] += f" ({confusion.correct:,} of {figures.images:,})"
    return scores


def verdict_table(figures: Figures) -> Table:
    thresholds, classes = figures.outcomes.spec.thresholds, figures.per_class.values()
    columns = _threshold_columns(list(figures.per_class), thresholds.fail, thresholds.review)
    for key, title in ("escapes", "Escapes"), ("overkill", "Overkill"), ("missed", "Missed defects"):
        columns[title] = [_short_rate(getattr(own, key)) for own in classes]
    for key, title in ("review", "Review"), ("errors", "Errors"):
        columns[title] = [f"{getattr(own, key):,}" if getattr(own, key) else "-" for own in classes]
    return _table(columns)


def score_table(figures: Figures) -> Table:
    columns = {"Class": list(figures.scores.by_class)}
    for key, title in BY_CLASS.items():
        columns[title] = [
            "-" if own.get(key) is None else f"{own[key]:.3f}" for own in figures.scores.by_class.values()
        ]
    return _table(columns)


def confusion_table(figures: Figures) -> Table:
    if figures.scores.confusion is None:
        return []
    names, counts = ["(clean)", *figures.scores.confusion.classes], figures.scores.confusion.counts
    rows = [[name, *map(str, row)] for name, row in zip(names, counts.tolist(), strict=True)]
    return [row[: None if counts[:, -1].any() else -1] for row in (["Truth \\ answer", *names, "(error)"], *rows)]


def as_text(figures: Figures, notes: Sequence[str]) -> str:
    title = f"{counted(figures.images, f'{figures.split} image'.removeprefix('all').strip())}: {sides(figures)}"
    scores = ", ".join(f"{name} {value}".replace(" ", "\0") for name, value in overall(figures).items())
    blocks = [
        layout(_leading_rows(figures)),
        layout(verdict_table(figures)),
        textwrap.fill(scores, 110, initial_indent="Scores: ", subsequent_indent=" " * 8).replace("\0", " "),
        layout(score_table(figures)),
        layout(confusion_table(figures)),
        notes_text(notes),
    ]
    return "\n\n".join(filter(None, [title, *blocks]))


def _leading_rows(figures: Figures) -> Table:
    rates = {name: (rate, unit) for name, rate, unit, _ in headline(figures)}
    cells = {
        name: [f"{rate.count:,} of {rate.of:,} {unit}", percent(rate.rate), interval_text(rate)]
        for name, (rate, unit) in rates.items()
        if rate.of
    }
    aligned = dict(zip(cells, layout(list(cells.values())).splitlines(), strict=True))
    rows = [[name, aligned.get(name, "not measured")] for name in rates]
    for name, count, verdict in ("Review", figures.verdicts.review, "review"), ("Errors", figures.errors, "error"):
        rows.append([name, f"{count:,} ({sides(figures, verdict)})" if count else "0"])
    if tolerated(figures):
        rows.append(["Tolerated", f"{tolerated(figures)} (labelled defects within the rules)"])
    if figures.scores.confusion is None:  # it has no class to stand in the table, and one score
        threshold = threshold_text(min(figures.outcomes.spec.thresholds.fail.values()))
        rows = [["Image AUROC", auroc(figures)], *rows, ["Fails from", threshold]]
    return rows


def thresholds_text(thresholds: Thresholds) -> str:
    table = _table(_threshold_columns(list(thresholds.fail), thresholds.fail, thresholds.review))
    return "\n\n".join(filter(None, [layout(table), notes_text(thresholds.notes)]))


def _threshold_columns(classes: list[str], fail: dict[str, float], review: dict[str, float]) -> dict[str, list[str]]:
    columns = {"Class": classes}
    for title, values in ("Fails from", fail), ("Review from", review):
        columns[title] = [threshold_text(values[name]) if name in values else "-" for name in classes]
    return columns


def notes_text(notes: Sequence[str]) -> str:
    return "\n".join(f"Note: {printable(note)}" for note in notes)


def _table(columns: dict[str, list[str]]) -> Table:
    filled = ([title, *cells] for title, cells in columns.items() if set(cells) - {"-"})
    return [list(row) for row in zip(*filled, strict=True)]


def _short_rate(rate: Rate | None) -> str:
    if not rate or not rate.of:
        return "-"
    interval = f" ({percent(rate.interval[0])[:-1]}-{percent(rate.interval[1])})" if rate.interval else ""
    return f"{rate.count:,}/{rate.of:,}{interval}"
