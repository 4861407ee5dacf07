"""One path from pixels to a verdict, for every task and back end."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.core import images
from tfdefect.core.errors import TfdefectError
from tfdefect.core.threads import batched, cores, ordered_map
from tfdefect.inspection import frames
from tfdefect.inspection.backends import Backend
from tfdefect.inspection.frame_check import camera_doubts
from tfdefect.inspection.result import Result
from tfdefect.inspection.rules.judge import Judge
from tfdefect.inspection.rules.rule_file import Rules, parse_rules
from tfdefect.inspection.tiling import run_frames, run_tiles
from tfdefect.tasks import TASKS
from tfdefect.tasks.findings import Findings
from tfdefect.tasks.outputs import Outputs, Tile

Image = str | PathLike[str] | np.ndarray
"""A file, or its pixels: uint8 or uint16, grey or RGB."""
FEW_TILES = 2
"""Images of no more tiles than this are inspected side by side, a core each."""


@dataclass(frozen=True, slots=True)
class _Frame:
    pixels: np.ndarray
    """The network's input or, for a tiled model, the whole image."""
    width: int
    height: int
    doubts: tuple[str, ...]


class Inspector:
    """A network with its thresholds and rules. `rules` replaces those that are stored in the description."""

    def __init__(self, spec: Spec, backend: Backend, rules: Rules | None = None, threads: int | None = None) -> None:
        self.spec, self.backend, self.threads = spec, backend, threads or cores()
        self._given_rules = rules
        self.rules = parse_rules(spec.rules or {}, "The model's stored rules") if rules is None else rules
        self._judge = Judge(spec, self.rules)
        # A rule's least score may lie below the gate, which must not hide what that rule asks to see.
        self._running = msgspec.structs.replace(spec, gate=spec.gate and min(spec.gate, *self._judge.review.values()))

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
        return self._finish(*self._open(image), min_score)

    def inspect_all(self, paths: Iterable[Image], min_score: float | None = None) -> Iterator[Result]:
        """Results in order, while the next few images are decoded."""
        if self.spec.input.tiled:  # a scan's tiles keep the cores busy, and it may fill much of the memory

            def start(image: Image) -> tuple[str, _Frame | Result]:
                name, frame = self._open(image)
                small = isinstance(frame, _Frame) and frame.width * frame.height <= FEW_TILES * tile
                return name, self._finish(name, frame, min_score) if small and self.backend.workers > 1 else frame

            tile = self.spec.input.width * self.spec.input.height
            for name, frame in ordered_map(start, paths, self.threads, ahead=1):
                result = self._finish(name, frame, min_score)
                del frame
                yield result
        elif self.backend.workers > 1:

            def work(batch: list[Image]) -> list[Result]:
                return self._finish_batch([self._open(image) for image in batch], min_score)

            for results in ordered_map(work, batched(paths, self.backend.batch), self.backend.workers):
                yield from results
        else:
            opened = ordered_map(self._open, paths, self.threads, ahead=max(self.backend.batch, self.threads))
            for batch in batched(opened, self.backend.batch):
                yield from self._finish_batch(batch, min_score)

    def _open(self, image: Image) -> tuple[str, _Frame | Result]:
        name = "" if isinstance(image, np.ndarray) else str(image)
        try:
            return name, self._prepare(image if isinstance(image, np.ndarray) else images.read_image(Path(image)))
        except Exception as error:
            return name, self._judge.error(name, error)

    def _prepare(self, pixels: np.ndarray) -> _Frame:
        size, pixels = self.spec.input, frames.as_image(pixels)
        if not size.tiled:
            frames.refuse_oversize(pixels, size)
        doubts = frames.depth_doubts(pixels, size)
        pixels = frames.match_depth(pixels, size)
        doubts += camera_doubts(pixels, self.spec)
        return _Frame(pixels if size.tiled else frames.fit(pixels, size), pixels.shape[1], pixels.shape[0], doubts)

    def _find(self, frame: _Frame, outputs: Outputs | None = None) -> Findings:
        spec, width, height = self._running, frame.width, frame.height
        views: Iterable[Tile]
        if spec.input.tiled:
            views = run_tiles(self.backend, spec, frame.pixels)
        else:
            whole = 0, 0, width, height
            views = [Tile(whole, whole, outputs or run_frames(self.backend, spec, [frame.pixels])[0])]
        findings = TASKS[spec.task].decode(views, spec, width, height, self._judge.review)
        return replace(findings, doubts=frame.doubts) if frame.doubts else findings

    def _finish(
        self, name: str, frame: _Frame | Result, min_score: float | None, outputs: Outputs | None = None
    ) -> Result:
        if isinstance(frame, Result):
            return frame
        try:
            return self.judge(self._find(frame, outputs), name, min_score)
        except Exception as error:
            return self._judge.error(name, error)

    def _finish_batch(self, batch: list[tuple[str, _Frame | Result]], min_score: float | None) -> list[Result]:
        ready = {index: frame.pixels for index, (_, frame) in enumerate(batch) if isinstance(frame, _Frame)}
        outputs: dict[int, Outputs] = {}
        if len(ready) > 1:
            with suppress(TfdefectError):  # each frame then runs alone, so that only those at fault are errors
                outputs = dict(zip(ready, run_frames(self.backend, self._running, list(ready.values())), strict=True))
        return [self._finish(*opened, min_score, outputs.get(index)) for index, opened in enumerate(batch)]
