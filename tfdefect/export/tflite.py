"""One .tflite file that holds the network and its description."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tfdefect.artifacts import model_files
from tfdefect.artifacts.run_folder import SAVED_MODELS
from tfdefect.datasets.sample import Sample
from tfdefect.export.proving import Format
from tfdefect.export.source import Source
from tfdefect.models.recipe import AugmentSettings
from tfdefect.training.data.sampling import Sampler

CALIBRATION_FRAMES, PROBE_FRAMES, MOST_PIXELS = 96, 24, 8e6


def _file(out: Path | None, name: str, precision: str) -> Path:
    return out if out and not out.is_dir() else (out or SAVED_MODELS) / f"{name}-{precision}.tflite"


def _drafts(source: Source, precision: str, max_loss: float, draft: Path) -> Iterator[list[str]]:
    from tfdefect.export.conversion import Quantiser, convert
    from tfdefect.export.sensitivity import ever_more_float

    if precision != "int8":
        draft.write_bytes(model_files.pack_tflite(convert(source.model, precision), source.spec))
        yield []
        return
    quantiser = Quantiser(convert(source.model, precision, _frames(source, source.training, CALIBRATION_FRAMES)))
    unseen = source.validation if any(sample.defects for sample in source.validation) else source.training
    for kept in ever_more_float(quantiser, _frames(source, unseen, PROBE_FRAMES), max_loss):
        draft.write_bytes(model_files.pack_tflite(quantiser(kept), source.spec))
        note = f"{len(kept)} of {len(quantiser.operators)} operators were sensitive to int8, and stay in float32."
        yield [note] if kept else []


def _slow_operators(file: Path) -> list[str]:
    from tfdefect.export.internals import outside_xnnpack

    counts = sorted(outside_xnnpack(model_files.unpack_tflite(file)[0]).items())
    return [f"Operators outside the XNNPACK delegate: {', '.join(f'{name} ×{n}' for name, n in counts) or 'none'}."]


def _frames(source: Source, samples: list[Sample], most: int) -> list[np.ndarray]:
    """Full frames drawn as training draws them, so that every class of defect is among them, but undistorted."""
    recipe, size = source.recipe, source.spec.input
    still = AugmentSettings(flip=recipe.augment.flip, scale=0, shift=0, brightness=0.05, contrast=0)
    recipe = replace(recipe, augment=still, train=replace(recipe.train, crop=0, clean_share=0.25))
    views, rng = Sampler(samples, recipe, source.spec), np.random.default_rng(recipe.seed)
    count = int(np.clip(MOST_PIXELS / (size.height * size.width), 16, most))
    return [views.draw(rng).pixels.round().astype(np.uint8 if size.bits == 8 else np.uint16) for _ in range(count)]


FORMAT = Format(("int8", "float16", "float32"), _file, _drafts, _slow_operators)
export_tflite = FORMAT.export
