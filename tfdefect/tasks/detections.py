"""From a detector's boxes, and an instance network's masks, to defects that are whole across seams."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from tfdefect import tasks
from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Box, Defect, Mask, box_iou, box_nesting, union
from tfdefect.core.geometry import empty_mask, enclosing, groups, overlap
from tfdefect.tasks.findings import Findings
from tfdefect.tasks.outputs import Extent, Tile, expect_classes, tile_score

OUTWARDS = np.array([-1, -1, 1, 1])
SLACK = 3
"""How many pixels two tiles may disagree by, so that the parts of a thin scratch still match."""
SAME_DEFECT = 0.3
"""The least IoU of two boxes within the strip that both of their tiles saw."""
SHAPING = 0.2
"""A part shapes the joined defect only if it has this share of the best part's score."""
NESTED = 0.6
"""Two instances of a class are one defect if this share of the smaller mask lies within the other."""
FAINT, FAINT_BUDGET = 0.05, 2000
"""Once a scan has this many candidates, a tile adds no more faint ones than its best, unless they reach a threshold."""


class _LateMask(Mask):
    """A mask that is made when first read. Most candidates are too weak for anything but mAP to look at them."""

    make: Callable[[], Mask]

    def __init__(self, make: Callable[[], Mask]) -> None:
        object.__setattr__(self, "make", make)

    def __getattr__(self, name: str) -> Any:
        if name not in Mask.__slots__:
            raise AttributeError(name)
        mask = self.make()
        for field in fields(Mask):
            object.__setattr__(self, field.name, getattr(mask, field.name))
        return getattr(mask, name)


def _paste(probabilities: np.ndarray, span: Box, within: Box) -> Mask:
    """The pixels of `within` at which a small map, stretched over `span`, is above a half."""
    left, top, right, bottom = (round(edge) for edge in within)
    if right <= left or bottom <= top:
        return empty_mask(within[0], within[1])
    across, down = probabilities.shape[1] / (span[2] - span[0]), probabilities.shape[0] / (span[3] - span[1])
    to_cells = np.array(
        [[across, 0, (left + 0.5 - span[0]) * across - 0.5], [0, down, (top + 0.5 - span[1]) * down - 0.5]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = right - left, bottom - top
    pasted = cv2.warpAffine(probabilities, to_cells, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return Mask.of(pasted > 0.5, left, top)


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
        masks = [_LateMask(partial(_paste, *each)) for each in zip(maps, spans[kept].tolist(), places, strict=True)]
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
    return Defect(best.label, box, _LateMask(partial(union, masks)) if masks else None, best.score)


def _nested(one: Mask | None, other: Mask | None) -> bool:
    if not (one and other and one.area and other.area):
        return True  # their boxes are all there is to go by
    shared = np.count_nonzero(one.within(other.box) & other.within(one.box)) if overlap(one.box, other.box) else 0
    return bool(shared >= NESTED * min(one.area, other.area))


def number_instances(found: Iterable[Defect], thresholds: Mapping[str, float]) -> list[Defect]:
    """Give a defect, and the weaker reports of it that lie within or around it, one number.

    None is dropped: any of them may be the one that breaks a size limit, or that fits a label best.
    """
    defects = [each if each.instance is None else replace(each, instance=None) for each in found]
    for label, threshold in thresholds.items():
        rows = [row for row, each in enumerate(defects) if each.score >= threshold and each.label == label]
        boxes, first = np.array([defects[row].box for row in rows]), np.ones(len(rows), bool)
        for place, row in enumerate(rows[1:], 1):
            near = box_nesting(boxes[place, None], boxes[:place])[0] >= NESTED
            for stronger in (rows[index] for index in np.flatnonzero(near & first[:place])):
                if _nested(defects[row].mask, defects[stronger].mask):
                    first[place] = False
                    for each in row, stronger:
                        defects[each] = replace(defects[each], instance=stronger)
                    break
    return defects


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
