"""Every use of a private name of TensorFlow or LiteRT, for the sake of which setup.cfg caps both.

The public QuantizationDebugger cannot take several signatures, and ai-edge-quantizer pins an older LiteRT.
"""

from collections import Counter

import tensorflow as tf
from tensorflow.lite.python.convert import mlir_quantize

from tfdefect.core.runtime import quiet
from tfdefect.export import flatbuffers


def only_calibrate(converter: tf.lite.TFLiteConverter) -> None:
    converter._experimental_calibrate_only = True


def quantise(calibrated: bytes, keep_float: list[str]) -> bytes:
    with quiet():
        return mlir_quantize(calibrated, denylisted_nodes=keep_float)


def outside_xnnpack(flatbuffer: bytes) -> Counter[str]:
    """The operators that the XNNPACK delegate leaves to LiteRT's own, slower kernels."""
    model, outside = flatbuffers.read(flatbuffer), Counter[str]()
    for graph in model.subgraphs:
        interpreter = flatbuffers.interpreter_of(model, graph)  # one lists only its first graph
        # A delegate node comes after the operators that it replaces, so it wins as the maker of their outputs.
        makers = {tensor: node for node in interpreter._get_ops_details() for tensor in node["outputs"]}
        needed, running = list(graph.outputs), {}
        while needed:
            if (node := makers.get(needed.pop())) and node["index"] not in running:
                running[node["index"]] = node["op_name"]
                needed.extend(node["inputs"])
        outside.update(name for name in running.values() if name != "DELEGATE")
    return outside
