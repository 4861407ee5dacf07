"""Small pieces of geometry that the decoders and the rules share."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from tfdefect.core.defects import Box, Mask


def groups(count: int, links: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The sets of indices that the links connect."""
    parents = list(range(count))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = index = parents[parents[index]]
        return index

    for first, second in links:
        parents[root(first)] = root(second)
    members = defaultdict(list)
    for index in range(count):
        members[root(index)].append(index)
    return list(members.values())


def enclosing(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def overlap(first: Box, second: Box) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]


def empty_mask(x: float, y: float) -> Mask:
    return Mask.of(np.zeros((0, 0), bool), int(x), int(y))
