"""From a network to a SavedModel, and from that to a TFLite flatbuffer of builtin operators."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfdefect.core.files import plain_path
from tfdefect.core.runtime import quiet
from tfdefect.export import internals
from tfdefect.export.probes import for_seconds
from tfdefect.layers.precision import scope_of
from tfdefect.models.model import Model, trace

CALIBRATION_SECONDS = 20.0
"""For each stage."""
INERT = ("Const", "Identity", "NoOp", "Placeholder", "ReadVariableOp")


@contextmanager
def plain_folder() -> Iterator[Path]:
    """A temporary folder whose name TensorFlow can read, whatever the user is called."""
    with tempfile.TemporaryDirectory() as folder, plain_path(Path(folder)) as plain:
        yield plain


def save(model: Model, folder: Path, signatures: dict, *assets: tf.saved_model.Asset) -> None:
    """With the variables alone: a SavedModel needs to own them, and has no use for the layers."""
    module = tf.Module()
    module.weights, module.assets = [weight.value for weight in model.network.weights], list(assets)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with plain_path(folder, writing=True) as plain:
        tf.saved_model.save(module, str(plain), signatures, options)


def convert(model: Model, precision: str, frames: Sequence[np.ndarray] = ()) -> bytes:
    """One signature per stage. For int8 the result is still float, with each tensor's range on `frames` noted."""
    stages = {name: trace(stage, model.image_spec(1)) for name, stage in model.stages().items()}
    with plain_folder() as folder, quiet():
        save(model, folder, stages)
        converter = tf.lite.TFLiteConverter.from_saved_model(str(folder), signature_keys=list(stages))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        if precision != "float32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "float16":
            converter.target_spec.supported_types = [tf.float16]
        if precision == "int8":
            converter.representative_dataset = lambda: _examples(stages, frames)
            internals.only_calibrate(converter)
        return converter.convert()


def _examples(stages: dict[str, Any], frames: Sequence[np.ndarray]) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    """The converter runs each example before it asks for the next, so the clock here times the network."""
    for name, stage in stages.items():
        ranged = any(each.type not in INERT and not scope_of(each.name) for each in stage.graph.get_operations())
        for frame in for_seconds(frames if ranged else frames[:1], CALIBRATION_SECONDS):
            yield name, {"image": frame[None].astype(stage.inputs[0].dtype.as_numpy_dtype)}
