"""Every use of a private name of TensorFlow or LiteRT, for the sake of which setup.cfg caps both.

The public QuantizationDebugger cannot take several signatures, and ai-edge-quantizer pins an older LiteRT.
"""

from collections import Counter

import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils
from tensorflow.lite.python.convert import mlir_quantize

from tfdefect.core.runtime import quiet


def only_calibrate(converter: tf.lite.TFLiteConverter) -> None:
    converter._experimental_calibrate_only = True


def quantise(calibrated: bytes, keep_float: list[str]) -> bytes:
    with quiet():
        return mlir_quantize(calibrated, denylisted_nodes=keep_float)


def outside_xnnpack(flatbuffer: bytes) -> Counter[str]:
    """The operators that the XNNPACK delegate leaves to LiteRT's own, slower kernels."""
    model, outside = flatbuffer_utils.read_model_from_bytearray(bytearray(flatbuffer)), Counter[str]()
    model.signatureDefs = []
    for graph in list(model.subgraphs):
        model.subgraphs = [graph]  # an interpreter lists only its first graph
        with quiet():
            interpreter = Interpreter(model_content=bytes(flatbuffer_utils.convert_object_to_bytearray(model)))
            interpreter.allocate_tensors()
        # A delegate node comes after the operators that it replaces, so it wins as the maker of their outputs.
        makers = {tensor: node for node in interpreter._get_ops_details() for tensor in node["outputs"]}
        needed, running = list(graph.outputs), {}
        while needed:
            if (node := makers.get(needed.pop())) and node["index"] not in running:
                running[node["index"]] = node["op_name"]
                needed.extend(node["inputs"])
        outside.update(name for name in running.values() if name != "DELEGATE")
    return outside
