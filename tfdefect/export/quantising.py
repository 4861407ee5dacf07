"""Making chosen parts of a calibrated flatbuffer int8."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfdefect.export import flatbuffers, internals
from tfdefect.export.correcting import correct
from tfdefect.export.equalising import equalise
from tfdefect.export.flatbuffers import OPERATORS
from tfdefect.export.recentring import recentre
from tfdefect.layers.precision import INT8_WEIGHTS_SCOPE, scope_of

PRODUCTS = {OPERATORS.FULLY_CONNECTED: 12, OPERATORS.CONV_2D: 5}
"""With the version of each that takes float inputs and int8 weights scaled by channel."""
RECENTRING_FRAMES = 8


class Quantiser:
    def __init__(self, calibrated: bytes, frames: Sequence[np.ndarray]) -> None:
        """The weights and ranges are adapted to int8 on `frames`."""
        self.exact, self._frames = calibrated, frames[:RECENTRING_FRAMES]
        self._always_float: list[str] = []
        self.operators: dict[str, int] = {}
        """The multiplications of those that may be int8 in full, by the name of their output, in running order."""
        model = flatbuffers.read(calibrated)
        for number, graph in enumerate(model.subgraphs):
            scopes, whole = dict[int, str | None](), []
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
                if final or scope:
                    self._always_float.append(tensor.name.decode())
                else:
                    self.operators[tensor.name.decode()] = flatbuffers.multiplications(model, graph, operator)
                    whole.append(operator)
            convolutions = [each for each in whole if flatbuffers.is_convolution(model, graph, each)]
            equalise(model, graph, unbounded := _unbounded(model, whole), frames)
            correct(model, graph, convolutions, unbounded, frames)
        flatbuffers.drop_unread(model)
        self._adapted = flatbuffers.write(model)

    def __call__(self, keep_float: Iterable[str] = ()) -> bytes:
        kept = [*self._always_float, *keep_float]
        model = flatbuffers.read(internals.quantise(self._adapted, kept) if self.operators else self._adapted)
        _skip_round_trips(model)
        _shrink_weights(model)
        return flatbuffers.write(model)

    def recentred(self, quantised: bytes) -> bytes:
        """One of its results, closer to the float model's. This takes seconds."""
        return recentre(quantised, self._adapted, self._frames)


def _unbounded(model: schema.ModelT, operators: Sequence[schema.OperatorT]) -> list[schema.OperatorT]:
    """The convolutions and sums that lead to a depthwise convolution without a ReLU6. Their outliers spoil int8."""
    found, needed = [], set[int]()
    for operator in reversed(operators):
        kind = flatbuffers.kind(model, operator)
        free = getattr(operator.builtinOptions, "fusedActivationFunction", None) != schema.ActivationFunctionType.RELU6
        if operator.outputs[0] in needed or (free and kind == OPERATORS.DEPTHWISE_CONV_2D):
            needed.update(operator.inputs)
            found += [operator] * (free and kind in (*flatbuffers.CONVOLUTIONS, OPERATORS.ADD))
    return found


def _skip_round_trips(model: schema.ModelT) -> None:
    """The converter rounds a float sigmoid or softmax to int8 and back, which would leave a score 256 levels."""
    for graph in model.subgraphs:
        kinds = [flatbuffers.kind(model, operator) for operator in graph.operators]
        rounded, exact = dict[int, int](), dict[int, int]()
        for operator, kind in zip(graph.operators, kinds, strict=True):
            operator.inputs = [exact.get(index, index) for index in operator.inputs]
            source, result = operator.inputs[0], operator.outputs[0]
            if kind == OPERATORS.QUANTIZE and graph.tensors[source].type == schema.TensorType.FLOAT32:
                rounded[result] = source
            elif kind == OPERATORS.DEQUANTIZE and source in rounded and result not in graph.outputs:
                exact[result] = rounded[source]
        graph.operators = [operator for operator in graph.operators if operator.outputs[0] not in exact]
        unread = rounded.keys() - {*graph.outputs, *(index for each in graph.operators for index in each.inputs)}
        graph.operators = [operator for operator in graph.operators if operator.outputs[0] not in unread]


def _marked_products(model: schema.ModelT) -> Iterator[tuple[schema.SubGraphT, schema.OperatorT]]:
    for graph in model.subgraphs:
        for operator in graph.operators:
            scope = scope_of(graph.tensors[operator.outputs[0]].name.decode())
            if scope == INT8_WEIGHTS_SCOPE and flatbuffers.kind(model, operator) in PRODUCTS:
                yield graph, operator


def _shrink_weights(model: schema.ModelT) -> None:
    """The converter does this only to a whole network, and only in place of quantising it in full."""
    for graph, operator in _marked_products(model):
        if not (stored := flatbuffers.constants(model, graph, operator)) or stored[0].ndim < 2:
            continue
        weights, code = stored[0].reshape(len(stored[0]), -1), model.operatorCodes[operator.opcodeIndex]
        scales = np.maximum(np.abs(weights).max(1), 1e-12) / 127
        new = flatbuffers.replace_input(model, graph, operator, 1, np.round(weights / scales[:, None]).astype(np.int8))
        new.quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=np.zeros(len(scales), np.int64))
        code.version = max(code.version, PRODUCTS[code.builtinCode])
        if code.builtinCode == OPERATORS.FULLY_CONNECTED:
            operator.builtinOptions.asymmetricQuantizeInputs = True
    flatbuffers.drop_unread(model)
