"""Reading, running and writing a TFLite model as objects."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import copy

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils

from tfdefect.core.runtime import quiet
from tfdefect.export.probes import for_seconds

OPERATORS = schema.BuiltinOperator
CONVOLUTIONS = OPERATORS.CONV_2D, OPERATORS.DEPTHWISE_CONV_2D
WATCHING_SECONDS = 5.0


def read(flatbuffer: bytes) -> schema.ModelT:
    return flatbuffer_utils.read_model_from_bytearray(bytearray(flatbuffer))


def write(model: schema.ModelT) -> bytes:
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def kind(model: schema.ModelT, operator: schema.OperatorT) -> int:
    return model.operatorCodes[operator.opcodeIndex].builtinCode


def constants(model: schema.ModelT, graph: schema.SubGraphT, operator: schema.OperatorT) -> list[np.ndarray]:
    """Those of its inputs that are stored in float32."""
    tensors = [graph.tensors[index] for index in operator.inputs if index >= 0]
    stored = [(each, model.buffers[each.buffer].data) for each in tensors if each.type == schema.TensorType.FLOAT32]
    return [np.frombuffer(data, np.float32).reshape(each.shape) for each, data in stored if data is not None]


def is_convolution(model: schema.ModelT, graph: schema.SubGraphT, operator: schema.OperatorT) -> bool:
    """Whether it is one, plain or depthwise, with stored float weights and bias."""
    return kind(model, operator) in CONVOLUTIONS and len(constants(model, graph, operator)) == 2


def multiplications(model: schema.ModelT, graph: schema.SubGraphT, operator: schema.OperatorT) -> int:
    """Of a convolution or a matrix product; 0 for any other operator."""

    def shape(index: int) -> list[int]:
        return [int(side) for side in graph.tensors[index].shape]

    match kind(model, operator):
        case OPERATORS.CONV_2D | OPERATORS.FULLY_CONNECTED:
            return math.prod(shape(operator.outputs[0]) + shape(operator.inputs[1])[1:])
        case OPERATORS.DEPTHWISE_CONV_2D:
            return math.prod(shape(operator.outputs[0]) + shape(operator.inputs[1])[1:3])
        case OPERATORS.TRANSPOSE_CONV:
            return math.prod(shape(operator.inputs[2]) + shape(operator.inputs[1])[:3])
        case OPERATORS.BATCH_MATMUL:
            return math.prod(shape(operator.outputs[0])) * shape(operator.inputs[0])[-1 - operator.builtinOptions.adjX]
    return 0


def count_multiplications(model: schema.ModelT) -> Counter[bool]:
    """Over all graphs, by whether they are in int8."""
    counts = Counter[bool]()
    for graph in model.subgraphs:
        for operator in graph.operators:
            if count := multiplications(model, graph, operator):
                counts[graph.tensors[operator.outputs[0]].type == schema.TensorType.INT8] += count
    return counts


def replace_input(
    model: schema.ModelT, graph: schema.SubGraphT, operator: schema.OperatorT, place: int, values: np.ndarray
) -> schema.TensorT:
    """Give an operator a constant of its own, since others may share the old one."""
    old, own_type = graph.tensors[operator.inputs[place]], getattr(schema.TensorType, values.dtype.name.upper())
    model.buffers.append(schema.BufferT(data=np.ascontiguousarray(values).view(np.uint8).ravel()))
    graph.tensors.append(schema.TensorT(old.shape, own_type, len(model.buffers) - 1, old.name))
    operator.inputs = [len(graph.tensors) - 1 if at == place else each for at, each in enumerate(operator.inputs)]
    return graph.tensors[-1]


def drop_unread(model: schema.ModelT) -> None:
    used = {each.buffer for each in model.metadata or ()}
    for graph in model.subgraphs:
        wanted = {*graph.outputs, *(index for operator in graph.operators for index in operator.inputs)}
        for index, tensor in enumerate(graph.tensors):
            if index not in wanted and model.buffers[tensor.buffer].data is not None:
                tensor.buffer, tensor.shape, tensor.quantization = 0, [0], None
            used.add(tensor.buffer)
    for index in set(range(len(model.buffers))) - used:
        model.buffers[index].data = None


def interpreter_of(model: schema.ModelT, graph: schema.SubGraphT, outputs: Sequence[int] = ()) -> Interpreter:
    """For one graph alone or, if any are named, for as much of it as gives those outputs."""
    model, graph = copy(model), copy(graph)
    model.subgraphs, model.signatureDefs = [graph], []
    if outputs:
        last = max(at for at, each in enumerate(graph.operators) if not set(outputs).isdisjoint(each.outputs))
        graph.operators, graph.outputs = graph.operators[: last + 1], list(outputs)
    with quiet():
        interpreter = Interpreter(model_content=write(model))
        interpreter.allocate_tensors()
    return interpreter


def watch(
    model: schema.ModelT, graph: schema.SubGraphT, tensors: Sequence[int], frames: Iterable[np.ndarray]
) -> Iterator[list[np.ndarray]]:
    """The values of those tensors for each frame, or for as many as a slow network has time for."""
    if not len(tensors):
        return
    interpreter = interpreter_of(model, graph, sorted({*tensors}))
    (image,) = interpreter.get_input_details()
    for frame in for_seconds(frames, WATCHING_SECONDS):
        interpreter.set_tensor(image["index"], np.ascontiguousarray(frame[None], image["dtype"]))
        interpreter.invoke()
        yield [interpreter.get_tensor(int(index)) for index in tensors]


def channel_means(x: np.ndarray) -> np.ndarray:
    rows = x.reshape(-1, x.shape[-1]).astype(np.float32, copy=False)
    return np.ones(len(rows), np.float32) @ rows / len(rows)
