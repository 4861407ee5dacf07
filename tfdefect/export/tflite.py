"""One .tflite file that holds the network and its description."""

from collections.abc import Iterator
from pathlib import Path

from tfdefect.artifacts import model_files
from tfdefect.artifacts.run_folder import SAVED_MODELS
from tfdefect.export.probes import probe_frames
from tfdefect.export.proving import Format
from tfdefect.export.source import Source

CALIBRATION_FRAMES, ADAPTING_FRAMES, PROBE_FRAMES = 96, 48, 24


def _file(out: Path | None, name: str, precision: str) -> tuple[Path, Path]:
    path = out if out and not out.is_dir() else (out or SAVED_MODELS) / f"{name}-{precision}.tflite"
    return path, path


def _drafts(source: Source, precision: str, max_loss: float, draft: Path) -> Iterator[list[str]]:
    from tfdefect.export.conversion import convert
    from tfdefect.export.quantising import Quantiser
    from tfdefect.export.sensitivity import ever_more_float

    if precision != "int8":
        draft.write_bytes(model_files.pack_tflite(convert(source.model, precision), source.spec))
        yield []
        return
    size = source.spec.input
    frames = probe_frames(source.training, size, CALIBRATION_FRAMES)
    quantiser = Quantiser(convert(source.model, precision, frames), frames[:ADAPTING_FRAMES])
    unseen = source.validation if any(sample.defects for sample in source.validation) else source.training
    for kept, flatbuffer in ever_more_float(quantiser, probe_frames(unseen, size, PROBE_FRAMES), max_loss):
        draft.write_bytes(model_files.pack_tflite(flatbuffer, source.spec))
        note = f"{len(kept)} of {len(quantiser.operators)} operators were sensitive to int8, and stay in float32."
        yield [note] if kept else []


def _details(file: Path) -> list[str]:
    from tfdefect.export import flatbuffers
    from tfdefect.export.internals import outside_xnnpack

    flatbuffer = model_files.unpack_tflite(file)[0]
    outside = ", ".join(f"{name} ×{count}" for name, count in sorted(outside_xnnpack(flatbuffer).items()))
    work = flatbuffers.count_multiplications(flatbuffers.read(flatbuffer))
    return [
        f"Multiplications in int8, which an NPU can take: {100 * work[True] // max(work.total(), 1)}%.",
        f"Operators outside the XNNPACK delegate: {outside or 'none'}.",
    ]


FORMAT = Format(("int8", "float16", "float32"), _file, _drafts, details=_details)
export_tflite = FORMAT.export
