"""Moving an int8 model's biases until each channel has the mean that it has in float.

On a plain surface a channel is nearly constant, so rounding shifts it the same way everywhere.
"""

import time
from collections.abc import Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfdefect.export import flatbuffers

SECONDS = 20.0
"""For each graph. The first layers matter most."""
LEAST_ACTIVE = 0.2


def recentre(quantised: bytes, exact: bytes, frames: Sequence[np.ndarray]) -> bytes:
    """One convolution after another, since each makes up for those before it. Tensors are matched by name."""
    model, reference = flatbuffers.read(quantised), flatbuffers.read(exact)
    for graph, own in zip(model.subgraphs, reference.subgraphs, strict=True):
        outputs = {own.tensors[each.outputs[0]].name: each.outputs[0] for each in own.operators}
        pairs = [
            (operator, outputs[tensor.name])
            for operator in graph.operators
            if flatbuffers.kind(model, operator) in flatbuffers.CONVOLUTIONS
            and (tensor := graph.tensors[operator.outputs[0]]).type == schema.TensorType.INT8
            and tensor.name in outputs
        ]
        watched = flatbuffers.watch(reference, own, [index for _, index in pairs], frames)
        means, end = [list(map(flatbuffers.channel_means, values)) for values in watched], time.monotonic() + SECONDS
        for (operator, _), wanted in zip(pairs, zip(*means, strict=True), strict=True):
            _shift(model, graph, operator, wanted, frames)
            if time.monotonic() > end:
                break
    flatbuffers.drop_unread(model)
    return flatbuffers.write(model)


def _shift(
    model: schema.ModelT,
    graph: schema.SubGraphT,
    operator: schema.OperatorT,
    wanted: Sequence[np.ndarray],
    frames: Sequence[np.ndarray],
) -> None:
    """A bias moves only the values that are not at an end of their range."""
    levels = np.concatenate([x for (x,) in flatbuffers.watch(model, graph, operator.outputs, frames[: len(wanted)])])
    output, bias = graph.tensors[operator.outputs[0]].quantization, graph.tensors[operator.inputs[2]]
    found = (flatbuffers.channel_means(levels) - output.zeroPoint[0]) * output.scale[0]
    active = np.maximum(flatbuffers.channel_means((levels > -128) & (levels < 127)), LEAST_ACTIVE)
    steps = (np.mean(wanted[: len(levels)], 0) - found) / active / bias.quantization.scale
    moved = (np.frombuffer(model.buffers[bias.buffer].data, np.int32) + steps.round()).clip(-(2**31) + 1, 2**31 - 1)
    flatbuffers.replace_input(model, graph, operator, 2, moved.astype(np.int32)).quantization = bias.quantization
