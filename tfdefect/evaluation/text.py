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


def interval_text(interval: Sequence[float] | None) -> str:
    return f"95% interval {percent(interval[0])} to {percent(interval[1])}" if interval else "optimistic, no interval"


def threshold_text(value: float) -> str:
    """With enough digits to tell it from 0 and from 1."""
    return f"{value:.3g}" if value < 0.999 else f"{value:.6g}"


def headline(figures: Figures) -> list[tuple[str, Rate, str]]:
    """The name, rate and unit of each leading figure."""
    lines = [("Escapes", figures.verdicts.escapes, "defective images passed")]
    lines.append(("Overkill", figures.verdicts.overkill, "clean images failed"))
    if defects := figures.per_defect:
        lines.append(("Missed defects", defects.missed, "labelled defects not found"))
        lines.append(("False detections", defects.false_detections, "detections on no label"))
    return lines


def sides(figures: Figures, verdict: str | None = None) -> str:
    """How many images of each side there are, or have this verdict."""
    tallies, unreadable = figures.outcomes.tallies.items(), len(figures.unreadable) * (verdict != "review")
    counts = ", ".join(f"{tally[verdict] if verdict else sum(tally.values()):,} {side}" for side, tally in tallies)
    return counts + f", {unreadable:,} unreadable" * bool(unreadable)


def overall(figures: Figures) -> dict[str, str]:
    values = figures.scores.overall
    scores = {name: f"{values[key]:.3f}" for key, name in NAMES.items() if values.get(key) is not None}
    scores["accuracy"] += f" ({figures.scores.correct:,} of {figures.images:,})"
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
    names, counts = ["(clean)", *figures.scores.confusion.classes], figures.scores.confusion.counts
    rows = [[name, *map(str, row)] for name, row in zip(names, counts.tolist(), strict=True)]
    return [row[: None if counts[:, -1].any() else -1] for row in (["Truth \\ answer", *names, "(error)"], *rows)]


def as_text(figures: Figures, notes: Sequence[str]) -> str:
    title = f"{counted(figures.images, f'{figures.split} image'.removeprefix('all').strip())}: {sides(figures)}"
    leading = [
        [name, f"{rate.count:,} of {rate.of:,} {unit}", percent(rate.rate), interval_text(rate.interval)]
        if rate.of
        else [name, "unknown", "", ""]
        for name, rate, unit in headline(figures)
    ]
    for name, count, verdict in ("Review", figures.verdicts.review, "review"), ("Errors", figures.errors, "error"):
        leading.append([name, f"{count:,} ({sides(figures, verdict)})" if count else "0", "", ""])
    scores = ", ".join(f"{name} {value}".replace(" ", "\0") for name, value in overall(figures).items())
    blocks = [
        title,
        layout(leading),
        layout(verdict_table(figures)),
        textwrap.fill(f"Scores: {scores}", 110, subsequent_indent=" " * 8).replace("\0", " "),
        layout(score_table(figures)),
        layout(confusion_table(figures)),
        _notes(notes),
    ]
    return "\n\n".join(filter(None, blocks))


def thresholds_text(thresholds: Thresholds) -> str:
    table = _table(_threshold_columns(list(thresholds.fail), thresholds.fail, thresholds.review))
    return "\n\n".join(filter(None, [layout(table), _notes(thresholds.notes)]))


def _threshold_columns(classes: list[str], fail: dict[str, float], review: dict[str, float]) -> dict[str, list[str]]:
    columns = {"Class": classes}
    for title, values in ("Fails from", fail), ("Review from", review):
        columns[title] = [threshold_text(values[name]) if name in values else "-" for name in classes]
    return columns


def _notes(notes: Sequence[str]) -> str:
    return "\n".join(f"Note: {printable(note)}" for note in notes)


def _table(columns: dict[str, list[str]]) -> Table:
    filled = ([title, *cells] for title, cells in columns.items() if set(cells) != {"-"})
    return [list(row) for row in zip(*filled, strict=True)]


def _short_rate(rate: Rate | None) -> str:
    if not rate or not rate.of:
        return "-"
    interval = f" ({percent(rate.interval[0])[:-1]}-{percent(rate.interval[1])})" if rate.interval else ""
    return f"{rate.count:,}/{rate.of:,}{interval}"
