"""From a segmenter's probabilities to connected regions.

The result equals upsampling each view bilinearly, averaging the overlaps and taking the likeliest class at each pixel.
But only the windows in which a defect class can win are computed, one block at a time, so a clean frame costs almost
nothing and a scan needs no full-size map.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import cv2
import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect, Mask, runs, union
from tfdefect.core.errors import TfdefectError
from tfdefect.core.geometry import groups, overlap
from tfdefect.tasks.findings import Findings
from tfdefect.tasks.outputs import Extent, Tile, expect_classes, tile_score
from tfdefect.tasks.peaks import NOTICEABLE, WeakPeaks
from tfdefect.tasks.probabilities import ProbabilityMap, average, score_at

MAX_REGIONS = 200_000


class Piece(NamedTuple):
    """As much of a region as lies in one block."""

    label: str
    score: float
    mask: Mask


def _windows(maps: list[ProbabilityMap], block: Extent) -> Iterator[Extent]:
    """Parts of the block that hold every defect pixel, with clear background between them."""

    def spans(axis: int, window: Extent) -> list[tuple[int, int]]:
        flags = np.zeros(window[3 - axis] - window[1 - axis], bool)
        for each in maps:
            each.mark(flags, axis, window)
        return runs(flags, window[1 - axis])

    if any(each.hot is not None for each in maps):
        for top, bottom in spans(0, block):
            for left, right in spans(1, (block[0], top, block[2], bottom)):
                yield left, top, right, bottom


def _regions(maps: list[ProbabilityMap], window: Extent, classes: list[str]) -> Iterator[Piece]:
    """The connected parts of the window in which one class is the likeliest. A tie goes to the earlier channel."""
    channels = sorted({channel for each in maps if overlap(each.extent, window) for channel in each.rivals(window)})
    planes = average(maps, window, [0, *channels])
    for index, channel in enumerate(channels, 1):
        won = planes[index] > planes[0]
        for other in range(1, len(planes)):
            if other != index:
                won &= planes[index] > planes[other] if other < index else planes[index] >= planes[other]
        _, labels, stats, _ = cv2.connectedComponentsWithStats(won.view(np.uint8))
        for number, (x, y, width, height, _) in enumerate(stats[1:].tolist(), 1):
            part = np.s_[y : y + height, x : x + width]
            pixels = labels[part] == number
            mask = Mask.of(pixels, window[0] + x, window[1] + y)
            peak = cv2.minMaxLoc(planes[index][part], pixels.view(np.uint8))[1]
            yield Piece(classes[channel - 1], score_at(maps, mask.box, peak), mask)


def _touching(pieces: list[Piece], xs: set[int], ys: set[int]) -> Iterator[tuple[int, int]]:
    """Pairs of pieces of one class that meet, if only at a corner, on one of the seams at `xs` and `ys`."""
    seams: dict[tuple[str, int, int], list[tuple[int, int, int]]] = defaultdict(list)
    for index, (label, _, mask) in enumerate(pieces):
        left, top, right, bottom = map(int, mask.box)
        for axis, seam, edge in (0, top, 0), (0, bottom, -1), (1, left, 0), (1, right, -1):
            if seam in (xs if axis else ys):
                along = runs(mask.pixels.take(edge, axis), mask.y if axis else mask.x)
                seams[label, axis, seam] += [(start, stop, index) for start, stop in along]
    for stretches in seams.values():  # from both sides of one seam, so those that overlap or adjoin are linked
        reach, owner = -1, 0
        for start, stop, index in sorted(stretches):
            if start <= reach:
                yield owner, index
            reach, owner = max(reach, stop), index


def _join(pieces: list[Piece]) -> Defect:
    mask = union([piece.mask for piece in pieces])
    return Defect(pieces[0].label, mask.box, mask, max(piece.score for piece in pieces))


def find_segments(
    views: Iterable[Tile], spec: Spec, width: int, height: int, thresholds: Mapping[str, float]
) -> Findings:
    live: list[ProbabilityMap] = []  # those that cover this block or a later one
    pieces: list[Piece] = []
    peaks = WeakPeaks(spec.classes, thresholds, width, height)
    xs, ys, faintest = set(), set(), 0.0
    for view in views:
        block, peak = view.block, 0.0
        xs.add(block[0])
        ys.add(block[1])
        if "probabilities" in view.outputs:
            live.append(ProbabilityMap(view))
            expect_classes(len(live[-1].peaks), spec)
            peak = min(max(live[-1].peaks), NOTICEABLE)
        faintest = max(faintest, tile_score(peak, view.defective))
        maps = [each for each in live if overlap(each.extent, block)]
        found = [piece for window in _windows(maps, block) for piece in _regions(maps, window, spec.classes)]
        pieces += found
        peaks.search(maps, block, {piece.label for piece in found})
        if len(pieces) + len(peaks.found) > MAX_REGIONS:
            raise TfdefectError(f"The network found over {MAX_REGIONS:,} regions. Is this the right model?")
        spent = [m for m in maps if min(m.extent[2], width) <= block[2] and min(m.extent[3], height) <= block[3]]
        live = [each for each in live if each not in spent] if spent else live

    joined = groups(len(pieces), _touching(pieces, xs - {0}, ys - {0}))
    regions = [_join([pieces[index] for index in group]) for group in joined]
    defects = sorted(regions + peaks.defects(regions), key=lambda defect: -defect.score)
    return Findings(width, height, defects[0].score if defects else faintest, tuple(defects))
