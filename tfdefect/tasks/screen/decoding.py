"""The decoder of `anomaly`, and the screen's part in every other task's."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import UNKNOWN, Defect
from tfdefect.core.errors import TfdefectError
from tfdefect.tasks.findings import Findings
from tfdefect.tasks.outputs import Extent, Tile
from tfdefect.tasks.screen.cells import CellMap, merge_tiles
from tfdefect.tasks.screen.rescoring import rescore
from tfdefect.tasks.task import Decoder

EXPLAINING = 0.9
"""A defect this sure accounts for the novelty on it. It is no threshold of the model's, so that lowering one of those
never lets a part pass."""
HALO = 3
"""For how many cells around a defect the encoder still sees it."""


def find_anomalies(
    tiles: Iterable[Tile], spec: Spec, width: int, height: int, thresholds: Mapping[str, float]
) -> Findings:
    novelty = _first_channel(merge_tiles([_output(tile, "novelty") for tile in tiles], width, height), width, height)
    defects = _unknown(novelty, thresholds[UNKNOWN])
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
        if spec.evidence:
            maps = merge_tiles(evidence, width, height)
            scores, least = _first_channel(maps, width, height), min(thresholds.values())
            defects = rescore(findings.defects, scores, maps[:, :, 2:], spec.classes, least, masks)
            defects = tuple(renumber(defects, thresholds)) if renumber else defects
            best = defects[0].score
            findings = replace(findings, score=best, defects=defects, cut_off=min(findings.cut_off, best))
        unexplained = _first_channel(merge_tiles(novelty, width, height), width, height)
        for defect in findings.defects:
            if defect.box is not None and defect.score >= EXPLAINING:
                window, cells = unexplained.under(defect, HALO)
                unexplained.values[window][cells] = 0
        least = spec.guard
        return replace(findings, unknown=_unknown(unexplained, least) if unexplained.values.max() >= least / 2 else ())

    return decode_screened


def _output(tile: Tile, name: str) -> tuple[Extent, np.ndarray]:
    if name not in tile.outputs:
        raise TfdefectError(f"The network's output `{name}` is missing. Export the model again.")
    return tile.extent, tile.outputs[name]


def _first_channel(maps: np.ndarray, width: int, height: int) -> CellMap:
    return CellMap(maps[:, :, 0].astype(np.float32), width, height)


def _unknown(novelty: CellMap, least: float) -> tuple[Defect, ...]:
    outlined = ((spot.score, novelty.outline(spot)) for spot in novelty.spots(least))
    return tuple(Defect(UNKNOWN, mask.box, mask, score) for score, mask in outlined)
