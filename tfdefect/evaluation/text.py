"""An evaluation's figures as tables of text, which the terminal and the report both show."""

import textwrap
from collections.abc import Sequence
from typing import Any

from tfdefect.artifacts.description import Thresholds
from tfdefect.core.terminal import layout, printable
from tfdefect.evaluation.metrics.rates import counted, percent

Table = list[list[str]]
"""The first row is the heading."""
OVERALL = {
    "accuracy": "accuracy",
    "image_auroc": "image AUROC",
    "map50": "mAP50",
    "map50_95": "mAP50:95",
    "mask_map50": "mask mAP50",
    "mask_map50_95": "mask mAP50:95",
    "miou": "mIoU",
    "defect_iou": "defect IoU",
    "pixel_accuracy": "pixel accuracy",
    "pixel_precision": "pixel precision",
    "pixel_recall": "pixel recall",
}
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


def headline(figures: dict[str, Any]) -> list[tuple[str, dict[str, Any], str]]:
    """The name, rate and unit of each leading figure."""
    lines = []
    for name, key, unit in (
        ("escapes", "escape", "defective images passed"),
        ("overkill", "overkill", "clean images failed"),
    ):
        rate = {"count": figures[name]} | {part: figures[f"{key}_{part}"] for part in ("of", "rate", "interval")}
        lines.append((name.capitalize(), rate, unit))
    if defects := figures["per_defect"]:
        lines.append(("Missed defects", defects["missed"], "labelled defects not found"))
        lines.append(("False detections", defects["false_detections"], "detections on no label"))
    return lines


def apart(figures: dict[str, Any], verdict: str) -> str:
    bad, good = (figures["verdicts"][side][verdict] for side in ("defective", "clean"))
    unreadable = len(figures["unreadable"]) if verdict == "error" else 0
    return f"{bad:,} defective, {good:,} clean" + f", {unreadable:,} unreadable" * bool(unreadable)


def overall(figures: dict[str, Any]) -> dict[str, str]:
    scores = {name: f"{figures[key]:.3f}" for key, name in OVERALL.items() if figures.get(key) is not None}
    scores["accuracy"] += f" ({figures['correct']:,} of {figures['images']:,})"
    return scores


def verdict_table(figures: dict[str, Any]) -> Table:
    columns = _threshold_columns(list(figures["per_class"]), **figures["thresholds"])
    for key, title in ("escapes", "Escapes"), ("overkill", "Overkill"), ("missed", "Missed defects"):
        columns[title] = [_short_rate(own.get(key)) for own in figures["per_class"].values()]
    for key, title in ("review", "Review"), ("errors", "Errors"):
        columns[title] = [f"{own[key]:,}" if own[key] else "-" for own in figures["per_class"].values()]
    return _table(columns)


def score_table(figures: dict[str, Any]) -> Table:
    columns = {"Class": list(figures["per_class"])}
    for key, title in BY_CLASS.items():
        columns[title] = ["-" if own.get(key) is None else f"{own[key]:.3f}" for own in figures["per_class"].values()]
    return _table(columns)


def confusion_table(figures: dict[str, Any]) -> Table:
    names = ["(clean)", *figures["confusion"]["classes"]]
    width = None if any(row[-1] for row in figures["confusion"]["counts"]) else -1
    rows = [[name, *map(str, counts)] for name, counts in zip(names, figures["confusion"]["counts"], strict=True)]
    return [row[:width] for row in (["Truth \\ answer", *names, "(error)"], *rows)]


def as_text(figures: dict[str, Any]) -> str:
    images = counted(figures["images"], f"{figures['split']} image".removeprefix("all").strip())
    title = f"{images}: {figures['defective_images']:,} defective, {figures['clean_images']:,} clean"
    title += f", {len(figures['unreadable']):,} unreadable" * bool(figures["unreadable"])
    leading = [
        [name, f"{rate['count']:,} of {rate['of']:,} {unit}", percent(rate["rate"]), interval_text(rate["interval"])]
        if rate["of"]
        else [name, "unknown", "", ""]
        for name, rate, unit in headline(figures)
    ]
    leading += [
        [name, f"{figures[key]:,} ({apart(figures, verdict)})" if figures[key] else "0", "", ""]
        for name, key, verdict in (("Review", "review", "review"), ("Errors", "errors", "error"))
    ]
    scores = ", ".join(f"{name} {value}".replace(" ", "\0") for name, value in overall(figures).items())
    blocks = [
        title,
        layout(leading),
        layout(verdict_table(figures)),
        textwrap.fill(f"Scores: {scores}", 110, subsequent_indent=" " * 8).replace("\0", " "),
        layout(score_table(figures)),
        layout(confusion_table(figures)),
        _notes(figures["notes"]),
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


def _short_rate(rate: dict[str, Any] | None) -> str:
    if not rate or not rate["of"]:
        return "-"
    interval = f" ({percent(rate['interval'][0])[:-1]}-{percent(rate['interval'][1])})" if rate["interval"] else ""
    return f"{rate['count']:,}/{rate['of']:,}{interval}"
