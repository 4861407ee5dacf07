"""How long a model takes, from decoded pixels to the verdict."""

import itertools
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfdefect.artifacts.model_files import Model
from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import read_image
from tfdefect.core.progress import progress_bar
from tfdefect.inspection.backends import Backend
from tfdefect.inspection.inspector import Inspector
from tfdefect.inspection.loading import load
from tfdefect.inspection.predicting import Paths, list_images
from tfdefect.inspection.rules.rule_file import Rules

MOST_IMAGES = 200
MOST_BYTES = 200e6
"""Decoded images are held in memory, so that reading them is not timed."""


@dataclass(frozen=True)
class Timing:
    median_ms: float
    p99_ms: float
    network_ms: float
    """The median time for which the network ran."""
    decode_ms: float
    """The median time to read a file, which the other figures leave out."""
    images_per_second: float
    megapixels_per_second: float
    images: int
    runs: int
    threads: int

    def as_json(self) -> dict[str, Any]:
        return {name: round(value, 4) for name, value in asdict(self).items()}

    def as_text(self) -> str:
        return (
            f"Pixels to verdict  {self.median_ms:.2f} ms median, {self.p99_ms:.2f} ms at the 99th percentile\n"
            f"Network alone      {self.network_ms:.2f} ms median\n"
            f"Reading a file     {self.decode_ms:.2f} ms median, not counted above\n"
            f"One at a time      {self.images_per_second:.4g} images/s, {self.megapixels_per_second:.4g} megapixels/s\n"
            f"Images: {self.images}. Runs: {self.runs}. Threads: {self.threads}."
        )


class _Stopwatch:
    """A back end that notes when the real one runs."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.stages, self.batch, self.workers = backend, backend.stages, backend.batch, backend.workers
        self.spans: list[tuple[float, float]] = []

    def __call__(self, stage: str, images: np.ndarray) -> dict[str, np.ndarray]:
        start = time.perf_counter()
        outputs = self.backend(stage, images)
        self.spans.append((start, time.perf_counter()))
        return outputs

    def take(self) -> float:
        """The seconds since the last call of this in which at least one thread was in the network."""
        total, reach = 0.0, 0.0
        for start, stop in sorted(self.spans):
            total, reach = total + max(stop - max(start, reach), 0), max(reach, stop)
        self.spans.clear()
        return total


def benchmark(
    model: Model | Inspector,
    images: Paths,
    rules: Rules | Path | str | None = None,
    threads: int | None = None,
    seconds: float = 3.0,
) -> Timing:
    """Inspect a spread of the images one at a time, after a warm-up: each at least once, and for at least `seconds`."""
    paths = list_images(images)
    loaded = model if isinstance(model, Inspector) else load(model, rules, threads)
    stopwatch = _Stopwatch(loaded.backend)
    inspector = Inspector(loaded.spec, stopwatch, loaded.rules, threads)
    frames, reading = dict[Path, np.ndarray](), []
    for index in np.random.default_rng(0).permutation(len(paths))[:MOST_IMAGES]:
        if sum(each.nbytes for each in frames.values()) <= MOST_BYTES:
            start = time.perf_counter()
            frames[paths[index]] = read_image(paths[index])
            reading.append(time.perf_counter() - start)

    def run(path: Path) -> tuple[float, float, int]:
        start = time.perf_counter()
        result = inspector.inspect(frames[path])
        elapsed = time.perf_counter() - start
        if result.findings is None:
            raise TfdefectError(f"{path}: {result.reasons[0]}")
        return elapsed, stopwatch.take(), result.findings.width * result.findings.height

    def repeat(title: str, duration: float, least: int) -> np.ndarray:
        runs, start = [], time.perf_counter()
        with progress_bar(title, 1) as show:
            for path in itertools.cycle(frames):
                runs.append(run(path))
                if (done := min((time.perf_counter() - start) / max(duration, 1e-9), len(runs) / least)) >= 1:
                    break
                show(done)
        return np.array(runs)

    repeat("Warming up", seconds / 10, 1)
    total, network, pixels = repeat("Timing", seconds, len(frames)).T
    return Timing(
        median_ms=float(np.median(total)) * 1000,
        p99_ms=float(np.percentile(total, 99)) * 1000,
        network_ms=float(np.median(network)) * 1000,
        decode_ms=float(np.median(reading)) * 1000,
        images_per_second=float(len(total) / total.sum()),
        megapixels_per_second=float(pixels.sum() / total.sum() / 1e6),
        images=len(frames),
        runs=len(total),
        threads=inspector.threads,
    )
