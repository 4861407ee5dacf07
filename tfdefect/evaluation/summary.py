"""Every figure of an evaluation, gathered into the one object that the text, the JSON and the report show."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from tfdefect.artifacts.description import Spec
from tfdefect.evaluation.calibration.strengths import rules_in_force
from tfdefect.evaluation.caveats import caveats, seen_notes
from tfdefect.evaluation.metrics.average_precision import Precisions, average_precision
from tfdefect.evaluation.metrics.confusion import Confusion, image_confusion, pixel_confusion
from tfdefect.evaluation.metrics.rates import ratio
from tfdefect.evaluation.metrics.scores import image_auroc
from tfdefect.evaluation.metrics.verdicts import Outcomes
from tfdefect.evaluation.observation import Observation, labelled_with
from tfdefect.evaluation.text import as_text
from tfdefect.inspection import Rules

HEADLINES = {"mask_map50": "mask mAP50", "map50": "mAP50", "miou": "mIoU", "accuracy": "accuracy"}
"""The first that an evaluation has is its quality."""


@dataclass(frozen=True, repr=False)
class Evaluation:
    figures: dict[str, Any]
    outcomes: Outcomes
    precisions: dict[str, Precisions]
    """By `box` and `mask`, where they apply."""

    @property
    def quality(self) -> tuple[str, float]:
        """The headline score's name and value, as `quality` gives them."""
        return next((name, self.figures[key]) for key, name in HEADLINES.items() if key in self.figures)

    @property
    def escapes(self) -> int:
        return self.figures["verdicts"]["defective"]["pass"]

    @property
    def overkill(self) -> int:
        return self.figures["verdicts"]["clean"]["fail"]

    def as_json(self) -> dict[str, Any]:
        return deepcopy(self.figures) | {"quality": dict(zip(("name", "value"), self.quality, strict=True))}

    def as_text(self) -> str:
        return as_text(self.figures)

    def __str__(self) -> str:
        return self.as_text()


def summarise(
    observations: Sequence[Observation],
    spec: Spec,
    rules: Rules | None = None,
    *,
    model: object = "",
    data: object = "",
    split: str = "",
    notes: Sequence[str] = (),
    unreadable: Sequence[str] = (),
) -> Evaluation:
    """`spec` and `rules` must be those that gave the verdicts.

    `unreadable` has a message for each image whose labels are unknown because it could not be read: each is an error.
    """
    rules = rules_in_force(spec, rules)
    outcomes, seen = Outcomes.of(observations, spec, rules), seen_notes(observations, spec)
    defective, confusion = sum(each.defective for each in observations), image_confusion(observations, spec)
    images = len(observations) + len(unreadable)
    figures: dict[str, Any] = {
        "model": str(model),
        "data": str(data),
        "split": split,
        "network": spec.network,
        "task": spec.task,
        "inspector": next((each.result.inspector for each in observations if each.result.inspector), ""),
        "thresholds": {"fail": dict(spec.thresholds.fail), "review": dict(spec.thresholds.review)},
        "images": images,
        "defective_images": defective,
        "clean_images": len(observations) - defective,
        "optimistic": bool(seen),
        **outcomes.per_image(fair=not seen),
        "per_class": outcomes.per_class(fair=not seen),
        "per_defect": outcomes.per_defect(fair=not seen),
        "unreadable": list(unreadable),
        "accuracy": float(confusion.counts.trace() / max(images, 1)),
        "correct": int(confusion.counts.trace()),
        "confusion": {"classes": confusion.classes, "counts": confusion.counts.tolist()},
        "image_auroc": image_auroc(observations),
    }
    figures["errors"] += len(unreadable)
    for own, scores in zip(figures["per_class"].values(), confusion.by_class()[1:], strict=True):
        own |= {"precision": scores["precision"], "recall": scores["recall"]}
    if spec.task in ("segment", "instances") and (masked := labelled_with(observations, "mask")):
        _add_pixel_figures(figures, pixel_confusion(masked, spec))
    precisions = {}
    for shape, prefix in {"detect": [("box", "")], "instances": [("box", ""), ("mask", "mask_")]}.get(spec.task, []):
        if shaped := labelled_with(observations, shape):
            precisions[shape] = average_precision(shaped, shape)
            _add_precisions(figures, precisions[shape], prefix)
    figures["notes"] = [*seen, *notes, *caveats(observations, spec, rules, figures)]
    return Evaluation(figures, outcomes, precisions)


def _add_pixel_figures(figures: dict[str, Any], pixels: Confusion) -> None:
    """The overall precision, recall and IoU are those of defect against background, whatever the class."""
    counts = pixels.counts
    hits, said, true = counts[1:, 1:-1].sum(), counts[:, 1:-1].sum(), counts[1:].sum()
    background, *by_class = pixels.by_class()
    figures |= {
        "miou": pixels.mean_iou,
        "pixel_accuracy": pixels.accuracy,
        "pixel_precision": ratio(hits, said),
        "pixel_recall": ratio(hits, true),
        "defect_iou": ratio(hits, true + said - hits),
        "background_iou": background["iou"],
    }
    for label, scores in zip(pixels.classes, by_class, strict=True):
        own = {"iou": scores["iou"], "pixel_precision": scores["precision"], "pixel_recall": scores["recall"]}
        figures["per_class"][label] |= own


def _add_precisions(figures: dict[str, Any], precisions: Precisions, prefix: str) -> None:
    figures |= {f"{prefix}map50": precisions.map50, f"{prefix}map50_95": float(precisions.curves.mean())}
    for label, curves in zip(precisions.classes, precisions.curves, strict=True):
        figures["per_class"][label] |= {
            f"{prefix}ap50": float(curves[0].mean()),
            f"{prefix}ap50_95": float(curves.mean()),
        }
