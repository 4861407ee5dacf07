"""Runs a back end on frames or tiles, and checks what comes back."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core.errors import TfdefectError
from tfdefect.core.progress import track
from tfdefect.core.threads import batched, ordered_map
from tfdefect.inspection import frames
from tfdefect.inspection.backends import Backend
from tfdefect.tasks import TASKS
from tfdefect.tasks.outputs import Extent, Outputs, Tile


def run_frames(backend: Backend, spec: Spec, images: Sequence[np.ndarray]) -> list[Outputs]:
    """Run one batch. A frame that the gate skips has the gate's outputs, and none of its task's."""
    batch = images[0][None] if len(images) == 1 else np.stack(images)
    gate, own = spec.gate or 0.0, TASKS[spec.task].outputs
    if "gate" not in backend.stages:
        rows = _call(backend, "inspect", batch, own)
        return [{name: row[name] for name in row.keys() - own} if _skipped(row, gate) else row for row in rows]
    rows = _call(backend, "gate", batch, ("defective",))
    if flagged := [index for index, row in enumerate(rows) if not _skipped(row, gate)]:
        for index, row in zip(flagged, _call(backend, "inspect", batch[flagged], own), strict=True):
            rows[index] |= row
    return rows


def run_tiles(backend: Backend, spec: Spec, pixels: np.ndarray) -> Iterator[Tile]:
    """Every tile's outputs, row by row. Only a few are held at a time."""
    (height, width), size = pixels.shape[:2], spec.input
    xs = frames.tile_origins(width, size.width, size.overlap)
    ys = frames.tile_origins(height, size.height, size.overlap)
    blocks = (
        (left, top, right, bottom)
        for top, bottom in zip(ys, [*ys[1:], height], strict=True)
        for left, right in zip(xs, [*xs[1:], width], strict=True)
    )

    def run(batch: list[Extent]) -> list[Tile]:
        rows = run_frames(backend, spec, [frames.cut_tile(pixels, x, y, size) for x, y, _, _ in batch])
        return [
            Tile((*block[:2], block[0] + size.width, block[1] + size.height), block, row)
            for block, row in zip(batch, rows, strict=True)
        ]

    count = len(xs) * len(ys)
    batches = ordered_map(run, batched(blocks, backend.batch), backend.workers if count > backend.batch else 1)
    return track((view for views in batches for view in views), "Tiles", count)


def _skipped(row: Outputs, gate: float) -> bool:
    return "defective" in row and row["defective"].item() < gate


def _call(backend: Backend, stage: str, batch: np.ndarray, required: tuple[str, ...]) -> list[Outputs]:
    try:
        outputs = backend(stage, batch)
    except TfdefectError:
        raise
    except Exception as error:
        raise TfdefectError(f"The network failed: {error}") from error
    for name in required:
        if name not in outputs or len(outputs[name]) != len(batch):
            raise TfdefectError(f"The network's output `{name}` is missing or incomplete. Export the model again.")
    for name, values in outputs.items():
        if not np.isfinite(values).all():
            raise TfdefectError(f"The network's output `{name}` is not finite. The weights may be damaged.")
    return [{name: values[index] for name, values in outputs.items()} for index in range(len(batch))]
