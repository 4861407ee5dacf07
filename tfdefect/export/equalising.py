"""Evening out the channels of a convolution's output.

A tensor has one range for all its channels, and in a MobileNet one of them may be ten times the rest. So a weak channel
is amplified by the convolution that makes it, and weakened again by those that read it (Nagel et al., "Data-Free
Quantization Through Weight Equalization and Bias Correction"). The gains come from the channels' peaks on real frames.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfdefect.export import flatbuffers
from tfdefect.export.flatbuffers import OPERATORS

BORDER = OPERATORS.RESHAPE, OPERATORS.PAD, OPERATORS.RESHAPE
"""What `layers.Border` becomes."""
STRENGTH, GREATEST_GAIN = 0.5, 16
"""A channel is raised halfway, in ratio, which leaves it as much room again for a defect that no frame showed."""


def equalise(
    model: schema.ModelT, graph: schema.SubGraphT, makers: Sequence[schema.OperatorT], frames: Sequence[np.ndarray]
) -> None:
    """Change the weights of a calibrated float model. Its results, and its tensors' ranges, stay as they are."""
    links = list(_links(model, graph, makers))
    watched = flatbuffers.watch(model, graph, [maker.outputs[0] for maker, _ in links], frames)
    seen = [[(x.min((0, 1, 2)), x.max((0, 1, 2))) for x in values] for values in watched]

    def scale(operator: schema.OperatorT, place: int, gains: np.ndarray) -> None:
        values = flatbuffers.constants(model, graph, operator)[place - 1]
        flatbuffers.replace_input(model, graph, operator, place, values * gains)

    for (maker, readers), ranges in zip(links, zip(*seen, strict=True), strict=True):
        low, high = np.min(ranges, (0, 1)), np.max(ranges, (0, 1))
        filled = np.maximum(low / min(low.min(), -1e-9), high / max(high.max(), 1e-9))
        gains = np.minimum(np.maximum(filled, 1e-9) ** -STRENGTH, GREATEST_GAIN).astype(np.float32)
        scale(maker, 1, gains[:, None, None, None] if flatbuffers.kind(model, maker) == OPERATORS.CONV_2D else gains)
        scale(maker, 2, gains)
        for reader in readers:
            scale(reader, 1, 1 / gains)


def _links(
    model: schema.ModelT, graph: schema.SubGraphT, makers: Sequence[schema.OperatorT]
) -> Iterator[tuple[schema.OperatorT, list[schema.OperatorT]]]:
    """Those makers that are convolutions and that only convolutions read, each with its readers."""
    reading = defaultdict(list)
    for operator in graph.operators:
        for index in operator.inputs:
            reading[index].append(operator)

    def past_border(first: schema.OperatorT) -> list[schema.OperatorT]:
        found = [first]
        for step in BORDER:
            if [flatbuffers.kind(model, each) for each in found] != [step]:
                return [first]
            found = reading[found[0].outputs[0]]
        return found

    for maker in makers:
        readers = [each for reader in reading[maker.outputs[0]] for each in past_border(reader)]
        if all(flatbuffers.is_convolution(model, graph, each) for each in (maker, *readers)):
            yield maker, readers
