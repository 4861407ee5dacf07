"""From a network to a TFLite flatbuffer of builtin operators, and int8 quantisation of chosen parts of it."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import tensorflow as tf
from ai_edge_litert.tools import flatbuffer_utils

from tfdefect.core.runtime import quiet
from tfdefect.export import internals
from tfdefect.layers.precision import FLOAT_SCOPE
from tfdefect.models.model import Model, trace


def save(model: Model, folder: object, signatures: dict, *assets: tf.saved_model.Asset) -> None:
    """With the variables alone: a SavedModel needs to own them, and has no use for the layers."""
    module = tf.Module()
    module.weights, module.assets = [weight.value for weight in model.network.weights], list(assets)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder), signatures, options)


def convert(model: Model, precision: str, images: Sequence[np.ndarray] = ()) -> bytes:
    """One signature per stage. For int8 the result is still float, with each tensor's range on `images` noted."""

    def examples() -> Iterator[tuple[str, dict[str, np.ndarray]]]:
        return ((stage, {"image": image[None]}) for stage in stages for image in images)

    stages = {name: trace(stage, model.image_spec(1)) for name, stage in model.stages().items()}
    with tempfile.TemporaryDirectory() as folder, quiet():
        save(model, folder, stages)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, signature_keys=list(stages))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        if precision != "float32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "float16":
            converter.target_spec.supported_types = [tf.float16]
        if precision == "int8":
            converter.representative_dataset = examples
            internals.only_calibrate(converter)
        return converter.convert()


class Quantiser:
    def __init__(self, calibrated: bytes) -> None:
        self._always_float: list[str] = []
        self.operators: list[str] = []
        """Those that may be int8, by the name of their output, in the order in which they run."""
        model = flatbuffer_utils.read_model_from_bytearray(bytearray(calibrated))
        for number, graph in enumerate(model.subgraphs):
            for operator in graph.operators:
                index = operator.outputs[0]
                tensor, final = graph.tensors[index], index in graph.outputs  # an output's name has lost its scope
                if not final:  # a fused operator's name lists its parts, and the quantiser cannot match such a name
                    tensor.name = b"%s_%d_%d" % (tensor.name.split(b";")[0], number, index)
                name = tensor.name.decode()
                (self._always_float if final or FLOAT_SCOPE in name else self.operators).append(name)
        self.calibrated = bytes(flatbuffer_utils.convert_object_to_bytearray(model))

    def __call__(self, keep_float: Iterable[str] = ()) -> bytes:
        return internals.quantise(self.calibrated, [*self._always_float, *keep_float])
