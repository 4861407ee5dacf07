"""Undoing what int8 does to a calibrated model's means and ranges."""

from collections.abc import Sequence

import cv2
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfdefect.export import flatbuffers
from tfdefect.export.flatbuffers import OPERATORS

BINS = 512
SHARES = np.linspace(0.1, 1, 19)


def correct(
    model: schema.ModelT,
    graph: schema.SubGraphT,
    rounded: Sequence[schema.OperatorT],
    unbounded: Sequence[schema.OperatorT],
    frames: Sequence[np.ndarray],
) -> None:
    """Round the weights of the first operators, and narrow the ranges of the others' outputs."""
    inputs, outputs = [each.inputs[0] for each in rounded], [each.outputs[0] for each in unbounded]
    ranges = [graph.tensors[index].quantization for index in outputs]
    means, counts = list[list[np.ndarray]](), np.zeros((len(outputs), BINS))
    for values in flatbuffers.watch(model, graph, inputs + outputs, frames):
        means.append(list(map(flatbuffers.channel_means, values[: len(inputs)])))
        for own, x, seen in zip(counts, values[len(inputs) :], ranges, strict=True):
            ends = [float(seen.min[0]), float(seen.max[0]) * 1.001 + 1e-3]
            own += cv2.calcHist([x.reshape(-1, x.shape[-1])], [0], None, [BINS], ends).ravel()
    for operator, own_means in zip(rounded, zip(*means, strict=True), strict=True):
        _round_weights(model, graph, operator, np.mean(own_means, 0))
    for own, seen in zip(counts, ranges, strict=True):
        seen.min, seen.max = ([end] for end in _least_error_range(own, seen.min[0], seen.max[0]))


def _round_weights(model: schema.ModelT, graph: schema.SubGraphT, operator: schema.OperatorT, mean: np.ndarray) -> None:
    """As the quantiser will, but the bias takes up the mean error, which would move a screen's scores by a fifth."""
    weights, bias = flatbuffers.constants(model, graph, operator)
    depthwise = flatbuffers.kind(model, operator) == OPERATORS.DEPTHWISE_CONV_2D
    within_filter = (0, 1, 2) if depthwise else (1, 2, 3)
    step = np.maximum(np.abs(weights).max(within_filter, keepdims=True), 1e-30) / 127
    levels = np.round(weights / step) * step
    flatbuffers.replace_input(model, graph, operator, 1, levels)
    flatbuffers.replace_input(model, graph, operator, 2, bias + ((weights - levels) * mean).sum(within_filter))


def _least_error_range(counts: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """The part of a histogram's range that loses least, in squares, to clipping and rounding together."""
    values = low + (np.arange(BINS) + 0.5) * (high - low) / BINS
    lows, highs = min(low, 0) * SHARES[:, None, None], max(high, 0) * SHARES[:, None]
    errors = np.square(values - values.clip(lows, highs)) + np.square((highs - lows) / 255) / 12
    first = int(low == 0)  # a ReLU's zeros are exact
    below, above = np.unravel_index((errors[..., first:] @ counts[first:]).argmin(), errors.shape[:2])
    return lows[below].item(), highs[above].item()
