"""Which operators of a TFLite file the XNNPACK delegate leaves to LiteRT's own, slower kernels."""

from collections import Counter

from ai_edge_litert.interpreter import Interpreter
from tensorflow.lite.tools import flatbuffer_utils

from tfdefect.core.runtime import quiet


def outside_xnnpack(flatbuffer: bytes) -> Counter[str]:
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
