"""Making chosen parts of a calibrated flatbuffer int8."""

from collections.abc import Iterable, Iterator

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from tfdefect.export import internals
from tfdefect.layers.precision import INT8_WEIGHTS_SCOPE, scope_of

PRODUCTS = {schema.BuiltinOperator.FULLY_CONNECTED: 12, schema.BuiltinOperator.CONV_2D: 5}
"""With the version of each that takes float inputs and int8 weights scaled by channel."""


class Quantiser:
    def __init__(self, calibrated: bytes) -> None:
        self._always_float: list[str] = []
        self.operators: list[str] = []
        """Those that may be int8 in full, by the name of their output, in the order in which they run."""
        model = _read(calibrated)
        for number, graph in enumerate(model.subgraphs):
            scopes: dict[int, str | None] = {}
            for operator in graph.operators:
                index = operator.outputs[0]
                tensor, final = graph.tensors[index], index in graph.outputs  # an output's name has lost its scope
                name = tensor.name.decode().split(";")[0]  # the quantiser cannot match a fused operator's list of parts
                inherited = next((scopes[each] for each in operator.inputs if each in scopes), None)
                # What the converter itself adds is named after no scope, and belongs where its input does.
                scope = scope_of(name) if "/" in name else inherited
                scopes |= dict.fromkeys(operator.outputs, scope)
                if not final:
                    tensor.name = f"{name}/{scope or ''}_{number}_{index}".encode()
                (self._always_float if final or scope else self.operators).append(tensor.name.decode())
        self.calibrated = _write(model)

    def __call__(self, keep_float: Iterable[str] = ()) -> bytes:
        kept = [*self._always_float, *keep_float]
        model = _read(internals.quantise(self.calibrated, kept) if self.operators else self.calibrated)
        _skip_round_trips(model)
        _shrink_weights(model)
        return _write(model)


def _read(flatbuffer: bytes) -> schema.ModelT:
    return flatbuffer_utils.read_model_from_bytearray(bytearray(flatbuffer))


def _write(model: schema.ModelT) -> bytes:
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _skip_round_trips(model: schema.ModelT) -> None:
    """The converter rounds a float sigmoid or softmax to int8 and back, which would leave a score 256 levels."""
    for graph in model.subgraphs:
        kinds = [model.operatorCodes[operator.opcodeIndex].builtinCode for operator in graph.operators]
        rounded, exact = dict[int, int](), dict[int, int]()
        for operator, kind in zip(graph.operators, kinds, strict=True):
            operator.inputs = [exact.get(index, index) for index in operator.inputs]
            source, result = operator.inputs[0], operator.outputs[0]
            if kind == schema.BuiltinOperator.QUANTIZE and graph.tensors[source].type == schema.TensorType.FLOAT32:
                rounded[result] = source
            elif kind == schema.BuiltinOperator.DEQUANTIZE and source in rounded and result not in graph.outputs:
                exact[result] = rounded[source]
        graph.operators = [operator for operator in graph.operators if operator.outputs[0] not in exact]
        unread = rounded.keys() - {*graph.outputs, *(index for each in graph.operators for index in each.inputs)}
        graph.operators = [operator for operator in graph.operators if operator.outputs[0] not in unread]


def _marked_products(model: schema.ModelT) -> Iterator[tuple[schema.SubGraphT, schema.OperatorT]]:
    for graph in model.subgraphs:
        for operator in graph.operators:
            scope = scope_of(graph.tensors[operator.outputs[0]].name.decode())
            if scope == INT8_WEIGHTS_SCOPE and model.operatorCodes[operator.opcodeIndex].builtinCode in PRODUCTS:
                yield graph, operator


def _shrink_weights(model: schema.ModelT) -> None:
    """The converter does this only to a whole network, and only in place of quantising it in full."""
    for graph, operator in _marked_products(model):
        old, code = graph.tensors[operator.inputs[1]], model.operatorCodes[operator.opcodeIndex]
        if old.type != schema.TensorType.FLOAT32 or (data := model.buffers[old.buffer].data) is None:
            continue
        weights = np.frombuffer(data, np.float32).reshape(old.shape[0], -1)
        scales = np.maximum(np.abs(weights).max(1), 1e-12) / 127
        levels = np.round(weights / scales[:, None]).astype(np.int8)
        model.buffers.append(schema.BufferT(data=levels.view(np.uint8).ravel()))
        # A new tensor, since an operator outside the scope may share the old one.
        graph.tensors.append(schema.TensorT(old.shape, schema.TensorType.INT8, len(model.buffers) - 1, old.name))
        zeros = np.zeros(len(scales), np.int64)
        graph.tensors[-1].quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=zeros)
        operator.inputs = [operator.inputs[0], len(graph.tensors) - 1, *operator.inputs[2:]]
        code.version = max(code.version, PRODUCTS[code.builtinCode])
        if code.builtinCode == schema.BuiltinOperator.FULLY_CONNECTED:
            operator.builtinOptions.asymmetricQuantizeInputs = True
    _drop_unread(model)


def _drop_unread(model: schema.ModelT) -> None:
    used = {each.buffer for each in model.metadata or ()}
    for graph in model.subgraphs:
        read = {*graph.outputs, *(index for operator in graph.operators for index in operator.inputs)}
        for index, tensor in enumerate(graph.tensors):
            if index not in read and model.buffers[tensor.buffer].data is not None:
                tensor.buffer, tensor.shape = 0, [0]
            used.add(tensor.buffer)
    for index in set(range(len(model.buffers))) - used:
        model.buffers[index].data = None
