"""From a segmenter's probabilities to connected regions.

The result equals upsampling each view bilinearly, averaging the overlaps and taking the likeliest class at each pixel.
But only the windows in which a defect class can win are computed, one block at a time, so a clean frame costs almost
nothing and a scan needs no full-size map.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

import cv2
import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Defect, Mask, runs, union
from tfdefect.core.errors import TfdefectError
from tfdefect.core.geometry import empty_mask, groups, overlap
from tfdefect.tasks.findings import Findings
from tfdefect.tasks.outputs import Extent, Tile, expect_classes

NOTICEABLE = 0.02
"""The least peak probability that makes a weak candidate of a class that wins no pixel."""
CONTESTED = 0.52
"""No class can beat a background this likely. It is above a half because int8 probabilities are rounded."""
MAX_REGIONS = 200_000


def region_score(peak: float, defective: float | None) -> float:
    """A defect's score, from its peak probability and the `defective` output of its tile, if there is one.

    A tile that the gate skipped has the peak 0, so the floor is what keeps clean images in order.
    """
    return peak if defective is None else max(peak, 1 / 256) * defective


@lru_cache(maxsize=256)
def _taps(cells: int, pixels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel, the two cells that half-pixel bilinear resizing mixes, and the second one's weight."""
    position = ((np.arange(pixels) + 0.5) * cells / pixels - 0.5).clip(0, cells - 1)
    first = position.astype(np.intp)
    return first, np.minimum(first + 1, cells - 1), (position - first).astype(np.float32)


class _Map:
    """One view's probabilities, addressed in the image's pixels."""

    def __init__(self, view: Tile, defective: float | None) -> None:
        self.extent, self.defective = view.extent, defective
        self.grid = view.outputs["probabilities"].astype(np.float32, copy=False)
        rows, columns, _ = self.grid.shape
        # Two reductions along long rows are many times faster than one over the short last axis.
        self.peaks = self.grid.reshape(rows, -1).max(0).reshape(columns, -1).max(0)[1:].tolist()
        contested = max(self.peaks) * len(self.peaks) > 1 - CONTESTED
        self.hot = self.grid[:, :, 0] < CONTESTED if contested else None

    def taps(self, axis: int, start: int, stop: int) -> tuple[slice, np.ndarray, np.ndarray, np.ndarray]:
        """Which of the pixels from start to stop the view covers, counted from start, and their taps. Axis 0 is y."""
        origin, end = self.extent[1 - axis], self.extent[3 - axis]
        low = max(start, origin)
        high = max(min(stop, end), low)
        first, second, weight = _taps(self.grid.shape[axis], end - origin)
        part = slice(low - origin, high - origin)
        return slice(low - start, high - start), first[part], second[part], weight[part]

    def cells(self, window: Extent) -> tuple[slice, slice]:
        """The part of the grid that a window reads."""
        if window == self.extent:
            return slice(0, None), slice(0, None)
        _, above, below, _ = self.taps(0, window[1], window[3])
        _, before, after, _ = self.taps(1, window[0], window[2])
        return slice(above[0], below[-1] + 1), slice(before[0], after[-1] + 1)

    def mark(self, flags: np.ndarray, axis: int, window: Extent) -> None:
        """Flag the window's rows (axis 0) or columns in which a defect class may win."""
        if self.hot is not None and overlap(self.extent, window):
            rows, columns = self.cells(window)
            lines = np.logical_or.reduce(self.hot[rows] if axis else self.hot[:, columns], 1 - axis)
            covered, first, second, _ = self.taps(axis, window[1 - axis], window[3 - axis])
            flags[covered] |= lines[first] | lines[second]

    def rivals(self, window: Extent) -> list[int]:
        """The channels that beat the background somewhere under the window."""
        cells = self.grid[self.cells(window)]
        strong = [channel for channel, peak in enumerate(self.peaks, 1) if peak * len(self.peaks) > 1 - CONTESTED]
        return [channel for channel in strong if (cells[:, :, channel] > cells[:, :, 0]).any()]

    def sample(self, window: Extent, channels: list[int]) -> tuple[tuple[slice, slice], np.ndarray]:
        """The part of the window that the view covers, and the upsampled [channels, height, width] there."""
        rows, above, below, down = self.taps(0, window[1], window[3])
        columns, before, after, across = self.taps(1, window[0], window[2])
        top, left = above[0], before[0]
        planes = self.grid[top : below[-1] + 1, left : after[-1] + 1].transpose(2, 0, 1)[channels]
        planes = _mix(planes.take(before - left, 2), planes.take(after - left, 2), across)
        return (rows, columns), _mix(planes.take(above - top, 1), planes.take(below - top, 1), down[:, None])

    def summit(self, block: Extent, channel: int) -> tuple[Extent, float]:
        """The pixel of the block at which a channel peaks, and that peak."""
        rows, columns = self.cells(block)
        plane = self.grid[rows, columns, channel]
        row, column = divmod(int(plane.argmax()), plane.shape[1])
        left, top, right, bottom = self.extent
        x = left + int((columns.start + column + 0.5) * (right - left) / self.grid.shape[1])
        y = top + int((rows.start + row + 0.5) * (bottom - top) / self.grid.shape[0])
        x, y = min(max(x, block[0]), block[2] - 1), min(max(y, block[1]), block[3] - 1)
        return (x, y, x + 1, y + 1), float(plane[row, column])


def _mix(first: np.ndarray, second: np.ndarray, weight: np.ndarray) -> np.ndarray:
    second -= first
    second *= weight
    second += first
    return second


def _average(maps: list[_Map], window: Extent, channels: list[int]) -> np.ndarray:
    samples = [each.sample(window, channels) for each in maps if overlap(each.extent, window)]
    shape = window[3] - window[1], window[2] - window[0]
    if len(samples) == 1 and samples[0][1].shape[1:] == shape:
        return samples[0][1]
    total, count = np.zeros((len(channels), *shape), np.float32), np.zeros(shape, np.float32)
    for (rows, columns), planes in samples:
        total[:, rows, columns] += planes
        count[rows, columns] += 1
    return total / np.maximum(count, 1)


def _windows(maps: list[_Map], block: Extent) -> Iterator[Extent]:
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


def _defective(maps: list[_Map], box: Extent) -> float | None:
    return max((m.defective for m in maps if m.defective is not None and overlap(m.extent, box)), default=None)


def _regions(maps: list[_Map], window: Extent, classes: list[str]) -> Iterator[tuple[str, float, Mask]]:
    channels = sorted({channel for each in maps if overlap(each.extent, window) for channel in each.rivals(window)})
    planes = _average(maps, window, [0, *channels])
    for index, channel in enumerate(channels, 1):
        won = planes[index] > planes[0]
        for other in range(1, len(planes)):
            if other != index:
                won &= planes[index] > planes[other] if other < index else planes[index] >= planes[other]
        count, labels = cv2.connectedComponents(won.view(np.uint8))
        stats = cv2.connectedComponentsWithStats(won.view(np.uint8), labels)[2] if count > 2 else None
        for number in range(1, count):
            x, y, width, height = (0, 0, *won.shape[::-1]) if stats is None else stats[number, :4].tolist()
            part = np.s_[y : y + height, x : x + width]
            pixels = won if stats is None else labels[part] == number
            mask = Mask.of(pixels, window[0] + x, window[1] + y)
            peak = cv2.minMaxLoc(planes[index][part], pixels.view(np.uint8))[1]
            box = mask.x, mask.y, mask.x + mask.width, mask.y + mask.height
            yield classes[channel - 1], region_score(peak, _defective(maps, box)), mask


def _touching(pieces: list[tuple[str, float, Mask]], xs: set[int], ys: set[int]) -> Iterator[tuple[int, int]]:
    """Pairs of pieces of one class that meet, if only at a corner, on one of the seams at `xs` and `ys`."""
    seams: dict[tuple[str, int, int], list[tuple[int, int, int]]] = defaultdict(list)
    for index, (label, _, mask) in enumerate(pieces):
        for axis, lines, start, length, offset in (
            (0, ys, mask.y, mask.height, mask.x),
            (1, xs, mask.x, mask.width, mask.y),
        ):
            for position, edge in (start, 0), (start + length, -1):
                if position in lines:
                    seams[label, axis, position] += [
                        (*run, index) for run in runs(mask.pixels.take(edge, axis), offset)
                    ]
    for stretches in seams.values():
        reach, owner = -1, 0
        for start, stop, index in sorted(stretches):
            if start <= reach:
                yield owner, index
            reach, owner = max(reach, stop), index


def find_segments(
    views: Iterable[Tile], spec: Spec, width: int, height: int, thresholds: Mapping[str, float]
) -> Findings:
    live: list[_Map] = []
    pieces: list[tuple[str, float, Mask]] = []
    summits: dict[str, tuple[float, Extent]] = {}
    xs, ys, faintest, winners = set(), set(), 0.0, set[str]()
    for view in views:
        block = view.block
        xs.add(block[0])
        ys.add(block[1])
        defective = view.outputs["defective"].item() if "defective" in view.outputs else None
        peak = 0.0
        if "probabilities" in view.outputs:
            live.append(_Map(view, defective))
            expect_classes(len(live[-1].peaks), spec)
            peak = min(max(live[-1].peaks), NOTICEABLE)
        faintest = max(faintest, region_score(peak, defective))
        maps = [each for each in live if overlap(each.extent, block)]
        for window in _windows(maps, block):
            found = list(_regions(maps, window, spec.classes))
            winners.update(label for label, _, _ in found)
            pieces += found
        if len(pieces) > MAX_REGIONS:
            raise TfdefectError(f"The network found over {MAX_REGIONS:,} regions. Is this the right model?")
        for each in maps:
            for channel, (label, peak) in enumerate(zip(spec.classes, each.peaks, strict=True), 1):
                best = summits[label][0] if label in summits else 0.0
                if peak < NOTICEABLE or label in winners or region_score(peak, _defective(maps, block)) <= best:
                    continue
                pixel, peak = each.summit(block, channel)
                if len(maps) > 1:
                    peak = _average(maps, pixel, [channel]).item()
                if peak >= NOTICEABLE and (score := region_score(peak, _defective(maps, pixel))) > best:
                    summits[label] = score, pixel
        spent = [m for m in maps if min(m.extent[2], width) <= block[2] and min(m.extent[3], height) <= block[3]]
        live = [each for each in live if each not in spent] if spent else live

    defects = []
    for group in groups(len(pieces), _touching(pieces, xs - {0}, ys - {0})):
        mask = union([pieces[index][2] for index in group])
        defects.append(Defect(pieces[group[0]][0], mask.box, mask, max(pieces[index][1] for index in group)))
    for label, (score, (x, y, _, _)) in summits.items():
        if label not in winners:
            box = max(x - 2, 0), max(y - 2, 0), min(x + 3, width), min(y + 3, height)
            defects.append(Defect(label, box, empty_mask(x, y), score))
    defects.sort(key=lambda defect: -defect.score)
    return Findings(width, height, defects[0].score if defects else faintest, tuple(defects))
