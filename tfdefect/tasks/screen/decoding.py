"""The decoder of `anomaly`, and the screen's part in every other task's."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import UNKNOWN
from tfdefect.core.errors import TfdefectError
from tfdefect.tasks.findings import Findings
from tfdefect.tasks.outputs import Extent, Tile
from tfdefect.tasks.screen.cells import CellMap, merge_tiles
from tfdefect.tasks.screen.novelty import unknown_regions
from tfdefect.tasks.screen.rescoring import has_shape, rescore
from tfdefect.tasks.task import Decoder

EXPLAINING = 0.8
"""A defect that the network outlines this surely accounts for the novelty on it. The heads alone never do: they take
any mark for a known class. It is no threshold of the model's, so that lowering one of those never lets a part pass."""


def find_anomalies(
    tiles: Iterable[Tile], spec: Spec, width: int, height: int, thresholds: Mapping[str, float]
) -> Findings:
    novelty = _first_channel(merge_tiles([_output(tile, "novelty") for tile in tiles], width, height), width, height)
    defects = unknown_regions(novelty, thresholds[UNKNOWN])
    return Findings(width, height, defects[0].score, defects, heat=novelty.heat())


def screened(decode: Decoder, masks: bool = False, renumber: Callable | None = None) -> Decoder:
    """`decode`, followed by the decision head and the guard where the model has them.

    `renumber` tells again, by their new scores, which reports are of one defect.
    """

    def decode_screened(
        tiles: Iterable[Tile], spec: Spec, width: int, height: int, thresholds: Mapping[str, float]
    ) -> Findings:
        if spec.guard is None:
            return decode(tiles, spec, width, height, thresholds)
        novelty, evidence = [], []

        def noting() -> Iterator[Tile]:
            for tile in tiles:
                novelty.append(_output(tile, "novelty"))
                if spec.evidence:
                    evidence.append(_output(tile, "evidence"))
                    tile = replace(tile, outputs={k: v for k, v in tile.outputs.items() if k != "defective"})
                yield tile

        findings = decode(noting(), spec, width, height, thresholds)
        sure = [each for each in findings.defects if each.score >= EXPLAINING and has_shape(each)]
        if spec.evidence:
            maps = merge_tiles(evidence, width, height)
            scores, least = _first_channel(maps, width, height), min(thresholds.values())
            sure = [each for each in sure if scores.highest(*scores.under(each, 1))[0] >= EXPLAINING]
            defects = rescore(findings.defects, scores, maps[:, :, 2:], spec.classes, least, masks)
            defects = tuple(renumber(defects, thresholds)) if renumber else defects
            best = defects[0].score
            findings = replace(findings, score=best, defects=defects, cut_off=min(findings.cut_off, best))
        guarded = _first_channel(merge_tiles(novelty, width, height), width, height)
        noticeable = guarded.values.max() >= spec.guard / 2
        return replace(findings, unknown=unknown_regions(guarded, spec.guard, sure) if noticeable else ())

    return decode_screened


def _output(tile: Tile, name: str) -> tuple[Extent, np.ndarray]:
    if name not in tile.outputs:
        raise TfdefectError(f"The network's output `{name}` is missing. Export the model again.")
    return tile.extent, tile.outputs[name]


def _first_channel(maps: np.ndarray, width: int, height: int) -> CellMap:
    return CellMap(maps[:, :, 0].astype(np.float32), width, height)
