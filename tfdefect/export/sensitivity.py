"""Finding the layers that int8 harms most."""

import time
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tfdefect.export.probes import for_seconds
from tfdefect.export.quantising import Quantiser
from tfdefect.inspection.backends.litert import LiteRTBackend

SECTIONS = 24
KEPT_COUNTS = 1, 2, 3, 4, 6, 8, 12, 16
DRIFT_PER_POINT = 0.15
"""How far the scores may move, as a share of their sum, for each point that the export may lose. A small validation
set can hide a larger drift by luck, which other images then pay for."""
PROBE_SECONDS = 3.0
RANKING_SECONDS = 60.0
"""A slow network is probed on fewer frames, and cut into fewer sections."""

Outputs = dict[str, np.ndarray]
WATCHED = {
    "scores": lambda values: [values],
    "defective": lambda values: [values],
    "novelty": lambda values: [values],
    "evidence": lambda values: np.moveaxis(values, -1, 0),
    "probabilities": lambda values: np.moveaxis(values[..., 1:], -1, 0),
}
"""The outputs that decide a verdict. Maps are split by class, so that a class of small defects counts like any."""


def _run(flatbuffer: bytes, frames: Sequence[np.ndarray], seconds: float = np.inf) -> list[Outputs]:
    backend = LiteRTBackend(flatbuffer)
    return [
        {name: value for stage in backend.stages for name, value in backend(stage, frame[None]).items()}
        for frame in for_seconds(frames, seconds)
    ]


def drift(found: list[Outputs], exact: list[Outputs]) -> float:
    """How far the worst output has moved, as a share of how far it rises above its own lowest value."""

    def planes(rows: list[Outputs], name: str) -> Sequence[np.ndarray]:
        # A mask counts only as far as its frame is thought defective.
        weights = [row.get("defective", np.ones(1)).item() if name == "probabilities" else 1 for row in rows]
        return WATCHED[name](np.concatenate([row[name] * weight for row, weight in zip(rows, weights, strict=True)]))

    def moved(name: str) -> float:
        pairs = zip(planes(found, name), planes(exact, name), strict=True)
        return float(np.mean([np.abs(new - old).sum() / ((old - old.min()).sum() + 1) for new, old in pairs]))

    return max(map(moved, WATCHED.keys() & exact[0].keys()))


def ever_more_float(
    quantiser: Quantiser, frames: Sequence[np.ndarray], max_loss: float
) -> Iterator[tuple[list[str], bytes]]:
    """Growing sets of operators to keep in float, never all, each with its flatbuffer, from the first under which the
    scores hold still.

    The network is cut into sections, which are ranked by how far the scores move when that section alone is int8.
    """
    if len(operators := quantiser.operators) < 2:
        yield [], quantiser()
        return
    exact, limit = _run(quantiser.exact, frames, PROBE_SECONDS), DRIFT_PER_POINT * max(max_loss, 1)

    def measured(flatbuffer: bytes) -> tuple[float, bytes]:
        return drift(_run(flatbuffer, frames[: len(exact)]), exact), flatbuffer

    def improved(plain: tuple[float, bytes]) -> tuple[float, bytes]:
        return plain if plain[0] <= limit else min(plain, measured(quantiser.recentred(plain[1])))

    start, plain = time.monotonic(), measured(quantiser())
    affordable = max(int(RANKING_SECONDS / 2 / (time.monotonic() - start)), 2)
    moved, flatbuffer = improved(plain)
    if steady := moved <= limit:
        yield [], flatbuffer
    sections = _cut(operators, min(SECTIONS, affordable))
    sections.sort(key=lambda section: -measured(quantiser(name for name in operators if name not in section))[0])
    for count in sorted({min(count, len(sections) - 1) for count in (*KEPT_COUNTS, SECTIONS)}):
        kept = [name for section in sections[:count] for name in section]
        moved, flatbuffer = improved(measured(quantiser(kept)))
        if steady := steady or count == len(sections) - 1 or moved <= limit:
            yield kept, flatbuffer


def _cut(operators: Mapping[str, int], most: int) -> list[list[str]]:
    """Runs of operators that are alike in cost, which is half their multiplications and half their number."""
    work = np.array(list(operators.values()), float)
    shares = work / max(work.sum(), 1) + 1 / len(work)
    places = ((shares.cumsum() - shares / 2) / shares.sum() * most).astype(int)
    return [np.array(list(operators))[places == place].tolist() for place in np.unique(places)]
