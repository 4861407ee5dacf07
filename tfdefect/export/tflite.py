"""Exporting one .tflite file that holds the network and its description."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from tfdefect.artifacts import model_files
from tfdefect.artifacts.run_folder import SAVED_MODELS
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import atomic
from tfdefect.datasets.sample import Sample
from tfdefect.evaluation.calibration.refitting import refit
from tfdefect.export.comparison import Exported, Trial, shortfall
from tfdefect.export.source import Source, open_source
from tfdefect.inspection import Inspector, Rules
from tfdefect.inspection.backends.litert import LiteRTBackend
from tfdefect.models.backend import KerasBackend, load_model
from tfdefect.models.recipe import AugmentSettings
from tfdefect.training.data.sampling import Sampler

if TYPE_CHECKING:
    from tfdefect.models.model import Model

logger = logging.getLogger(__name__)
PRECISIONS = ("int8", "float16", "float32")
CALIBRATION_FRAMES, PROBE_FRAMES, MOST_PIXELS = 96, 24, 8e6
SEARCH_SECONDS = 120


def export_tflite(
    run: Path | str,
    out: Path | str | None = None,
    precision: str = "int8",
    *,
    data: Path | str | None = None,
    rules: Rules | Path | str | None = None,
    max_loss: float = 1.0,
    force: bool = False,
) -> Exported:
    """Convert a run, and write the file only if it loses at most `max_loss` points on the validation images."""
    if precision not in PRECISIONS:
        raise TfdefectError(f"The precision is one of {', '.join(PRECISIONS)}, not {precision!r}.")
    name = f"{Path(run).resolve().name}-{precision}.tflite"
    path = Path(out) / name if out and Path(out).is_dir() else Path(out or SAVED_MODELS / name)
    if path.exists() and not force:
        raise TfdefectError(f"{path} already exists. Choose another path with --out, or replace it with --force.")
    source = open_source(run, data, rules, needs_images=precision == "int8")
    task, samples, spec = load_model(source.folder), source.validation, source.spec
    from tfdefect.export.delegate import outside_xnnpack

    original = Trial.of(Inspector(spec, KerasBackend(task)), samples)
    fitted_on = source.among(spec.thresholds.fitted_on)
    refitted = precision == "int8" and {sample.digest for sample in fitted_on} == set(spec.thresholds.fitted_on)
    deadline = None
    for flatbuffer, notes in _candidates(task, source, precision, max_loss):
        inspector = Inspector(spec, LiteRTBackend(flatbuffer))
        export = _refitted(inspector, fitted_on, original) if refitted else Trial.of(inspector, samples)
        if not (fault := samples and shortfall(original, export, max_loss)):
            break
        logger.info("In %s the network %s%s.", precision, fault, " even so" if notes else "")
        if time.monotonic() > (deadline := deadline or time.monotonic() + SEARCH_SECONDS):
            break
    if fault:
        raise TfdefectError(
            f"In {precision} the network {fault} on the validation images, so nothing was written. "
            "Export at a higher --precision, or allow more with --max-loss."
        )
    if precision == "int8":
        notes.append(
            "The thresholds were fitted again, to the int8 scores."
            if refitted
            else f"The thresholds are the run's, as the images that they were fitted on are not in the data. "
            f"Fit them to the int8 scores with `tfdefect calibrate {path} DATA`."
        )
    outside = ", ".join(f"{operator} ×{count}" for operator, count in sorted(outside_xnnpack(flatbuffer).items()))
    notes.append(f"Operators outside the XNNPACK delegate: {outside or 'none'}.")
    with atomic(path) as draft:
        draft.write_bytes(model_files.pack_tflite(flatbuffer, export.inspector.spec))
        if not samples:
            return Exported(path, notes=notes)
        return Exported.compare(path, original, source.folder.weights_file, export, draft, notes)


def _refitted(inspector: Inspector, fitted_on: list[Sample], original: Trial) -> Trial:
    """Two far-apart thresholds can cost about the same, so a refit that adds escapes may only lower the run's."""
    samples, spec = [each.sample for each in original.observations], refit(inspector, fitted_on)
    export = Trial.of(inspector.with_spec(spec), samples)
    if export.count("pass", True) <= original.count("pass", True):
        return export
    old, new = inspector.spec.thresholds, spec.thresholds
    fail = {label: min(old.fail[label], new.fail[label]) for label in spec.classes}
    lowest = {label: min(old.review.get(label, 1), new.review.get(label, 1)) for label in spec.classes}
    thresholds = replace(new, fail=fail, review={label: low for label, low in lowest.items() if low < fail[label]})
    return Trial.of(inspector.with_spec(spec.with_thresholds(thresholds)), samples)


def _candidates(task: "Model", source: Source, precision: str, max_loss: float) -> Iterator[tuple[bytes, list[str]]]:
    """Flatbuffers from the fastest on, each with what there is to say about it."""
    from tfdefect.export.conversion import Quantiser, convert
    from tfdefect.export.sensitivity import ever_more_float

    logger.info("Converting to %s.", precision)
    if precision != "int8":
        yield convert(task, precision), []
        return
    quantiser = Quantiser(convert(task, precision, _frames(source, source.training, CALIBRATION_FRAMES)))
    unseen = source.validation if any(sample.defects for sample in source.validation) else source.training
    for kept in ever_more_float(quantiser, _frames(source, unseen, PROBE_FRAMES), max_loss):
        note = f"{len(kept)} of {len(quantiser.operators)} operators were sensitive to int8, and stay in float32."
        yield quantiser(kept), [note] if kept else []


def _frames(source: Source, samples: list[Sample], most: int) -> list[np.ndarray]:
    """Full frames drawn as training draws them, so that every class of defect is among them, but undistorted."""
    recipe, size = source.recipe, source.spec.input
    still = AugmentSettings(flip=recipe.augment.flip, scale=0, shift=0, brightness=0.05, contrast=0)
    recipe = replace(recipe, augment=still, train=replace(recipe.train, crop=0, clean_share=0.25))
    views, rng = Sampler(samples, recipe, source.spec), np.random.default_rng(recipe.seed)
    count = int(np.clip(MOST_PIXELS / (size.height * size.width), 16, most))
    return [views.draw(rng).pixels.round().astype(np.uint8 if size.bits == 8 else np.uint16) for _ in range(count)]
