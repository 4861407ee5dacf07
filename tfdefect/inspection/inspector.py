"""One path from pixels to a verdict, for every task and back end."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core import images
from tfdefect.core.defects import Defect
from tfdefect.core.errors import TfdefectError
from tfdefect.core.threads import batched, ordered_map, usable
from tfdefect.inspection import frames
from tfdefect.inspection.backends import Backend
from tfdefect.inspection.colour import coloured_regions
from tfdefect.inspection.frame_check import FrameCheck
from tfdefect.inspection.result import Result
from tfdefect.inspection.rules.judge import Judge
from tfdefect.inspection.rules.rule_file import Rules, parse_rules
from tfdefect.inspection.tiling import run_frames, run_tiles
from tfdefect.tasks import TASKS
from tfdefect.tasks.findings import Findings
from tfdefect.tasks.outputs import Outputs, Tile

Image = str | PathLike[str] | np.ndarray
"""A file, or its pixels: uint8 or uint16, grey or RGB; or float heights."""
FEW_TILES = 2
"""Images of no more tiles than this are inspected side by side, a core each."""
WITHHELD = "this SavedModel's built-in gate skipped a part that the thresholds ask to see; export it again"


@dataclass(frozen=True, slots=True)
class _Frame:
    name: str
    pixels: np.ndarray
    """The network's input or, for a tiled model, the whole image."""
    width: int
    height: int
    doubts: tuple[str, ...]
    coloured: tuple[Defect, ...]


def image_name(image: Image) -> str:
    return "" if isinstance(image, np.ndarray) else str(image)


def held(images: Iterable[Image]) -> Iterator[Image]:
    """For reading ahead: a camera's generator may fill the same buffer again as soon as it is resumed."""
    return (each.copy() if isinstance(each, np.ndarray) and not isinstance(images, list) else each for each in images)


class Inspector:
    """A network with its thresholds and rules, which any number of threads may use at once.

    `rules` replaces those that are stored in the description.
    """

    def __init__(self, spec: Spec, backend: Backend, rules: Rules | None = None, threads: int | None = None) -> None:
        self.spec, self.backend, self.threads = spec, backend, usable(threads)
        self._given_rules = rules
        self.rules = parse_rules(spec.rules or {}, "The model's stored rules") if rules is None else rules
        self._judge = Judge(spec, self.rules)
        self.identity = self._judge.identity
        self._check = FrameCheck(spec, self.rules.any_size)
        # A rule's least score may lie below the gate, which must not hide what that rule asks to see.
        gate = spec.gate and min(spec.gate, *self._judge.review.values())
        self._running = msgspec.structs.replace(
            spec, gate=gate, guard=spec.guard and min(spec.guard, self._judge.guard)
        )

    def current(self) -> "Inspector":
        """The inspector that would take the next image."""
        return self

    def error(self, image: str, cause: Exception) -> Result:
        return self._judge.error(image, cause)

    def with_spec(self, spec: Spec) -> "Inspector":
        return Inspector(spec, self.backend, self._given_rules, self.threads)

    def find(self, pixels: np.ndarray) -> Findings:
        """What the network sees, before any threshold or rule. Raises TfdefectError if it cannot look."""
        return self._find(self._prepare(pixels))

    def judge(self, findings: Findings, image: str = "", min_score: float | None = None) -> Result:
        """`min_score` lists weaker defects too, and never changes the verdict."""
        return self._judge(findings, image, min_score)

    def inspect(self, image: Image, min_score: float | None = None) -> Result:
        """Never raises for a bad image or a failed back end: the verdict is then `error`."""
        return self._finish(self._open(image), min_score)

    def inspect_all(self, paths: Iterable[Image], min_score: float | None = None) -> Iterator[Result]:
        """Results in order, while the next few images are decoded."""
        tiled = self.spec.input.tiled  # a scan may fill much of the memory, so only one more is held
        batches = batched(held(paths), 1 if tiled else self.backend.batch)  # TensorFlow is far faster on batches
        for batch in ordered_map(partial(self._start, min_score), batches, self.backend.workers, ahead=int(tiled)):
            while batch:
                yield self._finish(batch.pop(0), min_score)

    def _start(self, min_score: float | None, batch: list[Image]) -> list[_Frame | Result]:
        """A worker's part. It leaves a scan to the caller, whose thread spreads the tiles over all the workers."""
        opened, size = [self._open(image) for image in batch], self.spec.input
        ready = {index: each.pixels for index, each in enumerate(opened) if isinstance(each, _Frame)}
        if any(len(pixels) * pixels.shape[1] > FEW_TILES * size.height * size.width for pixels in ready.values()):
            return opened
        outputs: dict[int, Outputs] = {}
        if len(ready) > 1:
            with suppress(TfdefectError):  # each frame then runs alone, so that only those at fault are errors
                outputs = dict(zip(ready, run_frames(self.backend, self._running, list(ready.values())), strict=True))
        return [self._finish(each, min_score, outputs.get(index)) for index, each in enumerate(opened)]

    def _open(self, image: Image) -> _Frame | Result:
        name = image_name(image)
        try:
            return self._prepare(image if isinstance(image, np.ndarray) else images.read_image(Path(image)), name)
        except Exception as error:
            return self._judge.error(name, error)

    def _prepare(self, pixels: np.ndarray, name: str = "") -> _Frame:
        size, pixels = self.spec.input, frames.as_image(pixels)
        if not size.tiled:
            frames.refuse_oversize(pixels, size)
        doubts = frames.depth_doubts(pixels, size)
        pixels = frames.match_depth(pixels, size)
        doubts += self._check(pixels)
        blind = pixels.shape[2] > size.channels and "colour" in self.spec.camera
        coloured = coloured_regions(pixels, size.bits, self.spec.camera) if blind else ()
        if coloured and self.spec.guard is None:
            left, top, right, bottom = coloured[0].box or (0, 0, 0, 0)
            doubts += (f"colour that this grey model cannot see, in columns {left} to {right}, rows {top} to {bottom}",)
            coloured = ()
        fitted = pixels if size.tiled else frames.fit(pixels, size)
        return _Frame(name, fitted, pixels.shape[1], len(pixels), doubts, coloured)

    def _find(self, frame: _Frame, outputs: Outputs | None = None) -> Findings:
        spec, whole = self._running, (0, 0, frame.width, frame.height)
        if spec.input.tiled:
            views: Iterable[Tile] = run_tiles(self.backend, spec, frame.pixels)
        else:
            views = [Tile(whole, whole, outputs or run_frames(self.backend, spec, [frame.pixels])[0])]
        doubts = dict.fromkeys(frame.doubts)

        def watched(view: Tile) -> Tile:
            if view.outputs.get("withheld") and view.outputs["defective"] >= min(self._judge.review.values()):
                doubts[WITHHELD] = None
            return view

        findings = TASKS[spec.task].decode(map(watched, views), spec, frame.width, frame.height, self._judge.review)
        return replace(findings, doubts=(*doubts, *findings.doubts), unknown=frame.coloured + findings.unknown)

    def _finish(self, frame: _Frame | Result, min_score: float | None, outputs: Outputs | None = None) -> Result:
        if isinstance(frame, Result):
            return frame
        try:
            return self.judge(self._find(frame, outputs), frame.name, min_score)
        except Exception as error:
            return self._judge.error(frame.name, error)
