"""From a detector's boxes, and an instance network's masks, to defects that are whole across seams."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from tfdefect import tasks
from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect, Mask, box_iou, union
from tfdefect.core.geometry import enclosing, groups, overlap
from tfdefect.tasks.findings import Findings
from tfdefect.tasks.instances import LateMask, number_instances, paste
from tfdefect.tasks.outputs import Extent, Tile, expect_classes, tile_score

OUTWARDS = np.array([-1, -1, 1, 1])
SLACK = 3
"""How many pixels two tiles may disagree by, so that the parts of a thin scratch still match."""
SAME_DEFECT = 0.3
"""The least IoU of two boxes within the strip that both of their tiles saw."""
SHAPING = 0.2
"""A part shapes the joined defect only if it has this share of the best part's score."""
FAINT, FAINT_BUDGET = 0.05, 2000
"""Once a scan has this many candidates, a tile adds no more faint ones than its best, unless they reach a threshold."""


def _candidates(view: Tile, spec: Spec, width: int, height: int, least: float) -> list[Defect]:
    """A view's candidates in the image's pixels, strongest first: its best, and all others above `least`."""
    left, top, right, bottom = view.extent
    scale = (right - left) / spec.input.width, (bottom - top) / spec.input.height
    spans = view.outputs["boxes"] * (scale * 2) + (left, top) * 2
    boxes = np.minimum(np.maximum(spans, (left, top) * 2), (min(right, width), min(bottom, height)) * 2)
    scores = view.outputs["scores"]
    kept = ((scores > 0) & (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])).nonzero()[0]
    kept = kept[np.argsort(-scores[kept], kind="stable")]
    if least:
        kept = kept[: max(1, np.count_nonzero(scores[kept] >= least))]
    classes = view.outputs["classes"][kept].astype(np.intp).tolist()
    if classes and not 0 <= min(classes) <= max(classes) < len(spec.classes):
        expect_classes(max(classes) - min(*classes, 0) + 1, spec)
    places = list(map(tuple, boxes[kept].tolist()))
    masks: list[Mask | None] = [None] * len(places)
    if "mask" in tasks.TASKS[spec.task].shapes:
        maps = view.outputs["masks"][kept].astype(np.float32, copy=False)
        masks = [LateMask(partial(paste, *each)) for each in zip(maps, spans[kept].tolist(), places, strict=True)]
    return list(map(Defect, [spec.classes[index] for index in classes], places, masks, scores[kept].tolist()))


@dataclass(frozen=True, slots=True)
class _Candidates:
    first: int
    """The index of its first candidate among all."""
    reach: Extent
    boxes: np.ndarray
    labels: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, first: int, extent: Extent, defects: list[Defect]) -> "_Candidates":
        grow = SLACK * OUTWARDS
        boxes, labels, scores = zip(*((each.box, each.label, each.score) for each in defects), strict=True)
        return cls(first, tuple((extent + grow).tolist()), boxes + grow, np.array(labels), np.array(scores))

    def runs_into(self, other: "_Candidates") -> np.ndarray:
        """Which boxes end at an edge of this tile beyond which the other tile sees."""
        beyond = np.subtract(other.reach, self.reach) * OUTWARDS > 0
        return (beyond & (np.abs(self.boxes - self.reach) <= 2 * SLACK)).any(1)

    def matches(self, other: "_Candidates") -> Iterator[tuple[int, int]]:
        """Pairs of candidates, one to one, that agree within the strip that both tiles saw."""
        low, high = np.maximum(self.reach, other.reach)[[0, 1, 0, 1]], np.minimum(self.reach, other.reach)[[2, 3, 2, 3]]
        agreement = box_iou(self.boxes.clip(low, high), other.boxes.clip(low, high))
        # The parts of a slanting scratch have boxes that barely meet, so a box that is cut off need only touch.
        continued = self.runs_into(other)[:, None] | other.runs_into(self)
        possible = (continued | (agreement >= SAME_DEFECT)) & (self.labels[:, None] == other.labels)
        merit = possible * agreement * self.scores[:, None] * other.scores
        while merit.any():
            mine, theirs = divmod(int(merit.argmax()), merit.shape[1])
            merit[mine], merit[:, theirs] = 0, 0
            yield self.first + mine, other.first + theirs


def _join(parts: list[Defect]) -> Defect:
    best = max(parts, key=lambda part: part.score)
    parts = [part for part in parts if part.score >= SHAPING * best.score]
    if len(parts) == 1:
        return best
    masks = [part.mask for part in parts if part.mask is not None]
    box = enclosing(part.box for part in parts if part.box is not None)
    return Defect(best.label, box, LateMask(partial(union, masks)) if masks else None, best.score)


def find_boxes(views: Iterable[Tile], spec: Spec, width: int, height: int, thresholds: Mapping[str, float]) -> Findings:
    defects: list[Defect] = []
    links: list[tuple[int, int]] = []
    live: list[_Candidates] = []
    cut_off = faintest = 0.0
    for view in views:
        if "scores" not in view.outputs:
            faintest = max(faintest, tile_score(0.0, view.defective))
            continue
        cut_off = max(cut_off, float(view.outputs["scores"].min()))  # unused rows score 0
        least = min(FAINT, *thresholds.values()) if len(defects) > FAINT_BUDGET else 0.0
        found = _candidates(view, spec, width, height, least)
        if found and view.block != (0, 0, width, height):
            tile = _Candidates.of(len(defects), view.extent, found)
            live = [other for other in live if other.reach[3] > tile.reach[1]]
            links += [pair for other in live if overlap(other.reach, tile.reach) for pair in tile.matches(other)]
            live.append(tile)
        defects += found
    if live:
        defects = [_join([defects[index] for index in group]) for group in groups(len(defects), links)]
        defects.sort(key=lambda defect: -defect.score)
    if len(defects) > 1 and defects[0].mask is not None:
        defects = number_instances(defects, thresholds)
    return Findings(width, height, defects[0].score if defects else faintest, tuple(defects), cut_off=cut_off)
