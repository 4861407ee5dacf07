"""Box arithmetic in the graph, with static shapes and operators that XLA and TFLite both have.

Boxes are (left, top, right, bottom) on the last axis.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

LEAST_SCORE = 1e-3
LARGEST_LOG_RATIO = 6.0
VOTING_IOU = 0.5


def corners(centre: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.concat([centre - size * 0.5, centre + size * 0.5], -1)


def centre_and_size(boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) * 0.5, tf.maximum(boxes[..., 2:] - boxes[..., :2], 1e-2)


def grow(size: tf.Tensor, log_ratio: tf.Tensor) -> tf.Tensor:
    return size * tf.exp(tf.minimum(log_ratio, LARGEST_LOG_RATIO))


def encode(boxes: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    """Faster R-CNN's deltas: the centre's offset in reference sizes, and the log of the size ratio."""
    (centre, size), (origin, unit) = centre_and_size(boxes), centre_and_size(references)
    return tf.concat([(centre - origin) / unit, tf.math.log(size / unit)], -1)


def decode(deltas: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    origin, unit = centre_and_size(references)
    return corners(origin + deltas[..., :2] * unit, grow(unit, deltas[..., 2:]))


def clip(boxes: tf.Tensor, shape: Sequence[int]) -> tf.Tensor:
    return tf.minimum(tf.maximum(boxes, 0.0), [float(shape[1]), float(shape[0])] * 2)


def iou(first: tf.Tensor, second: tf.Tensor, generalised: bool = False) -> tf.Tensor:
    """Element-wise, with broadcasting. The generalised IoU (Rezatofighi et al.) has a gradient for boxes apart."""
    # Edge by edge: broadcasting over a last axis of two is several times slower.
    (ax0, ay0, ax1, ay1), (bx0, by0, bx1, by1) = tf.unstack(first, 4, -1), tf.unstack(second, 4, -1)
    low, high = tf.minimum, tf.maximum
    shared = _area(high(ax0, bx0), high(ay0, by0), low(ax1, bx1), low(ay1, by1))
    union = _area(ax0, ay0, ax1, ay1) + 1e-6 + _area(bx0, by0, bx1, by1) - shared
    if not generalised:
        return shared / union
    return shared / union - 1 + union / (_area(low(ax0, bx0), low(ay0, by0), high(ax1, bx1), high(ay1, by1)) + 1e-6)


def _area(left: tf.Tensor, top: tf.Tensor, right: tf.Tensor, bottom: tf.Tensor) -> tf.Tensor:
    return tf.nn.relu(right - left) * tf.nn.relu(bottom - top)


def flatten_levels(maps: Sequence[tf.Tensor], values: int) -> tf.Tensor:
    """Maps [N, h, w, anchors·values] as one [N, all anchors, values], in the order of `anchor_grid`."""
    return tf.concat([tf.reshape(x, [-1, x.shape[1] * x.shape[2] * x.shape[3] // values, values]) for x in maps], 1)


def per_image(function: Callable[..., Any], inputs: list[tf.Tensor], types: Any) -> Any:
    """Map over the batch; for a batch of one there is no loop, so that TFLite's shapes stay static."""
    if inputs[0].shape[0] == 1:
        return tf.nest.map_structure(lambda x: x[None], function(*(x[0] for x in inputs)))
    return tf.map_fn(lambda rows: function(*rows), inputs, fn_output_signature=types)


def suppress(
    boxes: tf.Tensor, scores: tf.Tensor, count: int, overlap: float, least: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """NMS on one image: `count` indices, and 1 for each real one or 0 for padding."""
    kept, found = tf.raw_ops.NonMaxSuppressionV4(
        boxes=boxes,
        scores=scores,
        max_output_size=count,
        iou_threshold=float(overlap),
        score_threshold=least,
        pad_to_max_output_size=True,
    )
    return tf.ensure_shape(kept, [count]), tf.cast(tf.range(count) < found, tf.float32)


DETECTION_TYPES = {"boxes": tf.float32, "scores": tf.float32, "classes": tf.int32}


def _vote(winners: tf.Tensor, candidates: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
    """How far each winner is from the mean, by score, of the candidates that agree with it (Gidaris and Komodakis)."""
    weights = tf.cast(iou(winners[:, None], candidates[None]) > VOTING_IOU, tf.float32) * scores
    total = tf.reduce_sum(weights, 1, keepdims=True)
    return (weights @ candidates - total * winners) / tf.maximum(total, LEAST_SCORE)


def detections(boxes: tf.Tensor, scores: tf.Tensor, count: int, overlap: float, voted: int = 0) -> dict[str, tf.Tensor]:
    """The `count` best of one image's boxes [M, 4] with class scores [M, K], suppressed within each class.

    The first `voted` are placed by a vote of the boxes that they suppressed.
    """
    classes = scores.shape[1]
    best, index = tf.math.top_k(tf.reshape(scores, [-1]), min(boxes.shape[0] * classes, 4 * count))
    row = index // classes
    boxes, labels = tf.gather(boxes, row), index - row * classes
    apart = boxes + tf.cast(labels, tf.float32)[:, None] * (tf.reduce_max(boxes) + 1)
    kept, real = suppress(apart, best, count, overlap, LEAST_SCORE)
    boxes = tf.gather(boxes, kept)
    if voted := min(voted, count):
        boxes += tf.pad(_vote(tf.gather(apart, kept[:voted]), apart, best), [[0, count - voted], [0, 0]])
    # NMS drops a NaN score as if it were low, and the image would pass; this carries it to the host instead.
    poison = tf.reduce_sum(scores) * 1e-30
    return {"boxes": boxes, "scores": (tf.gather(best, kept) + poison) * real, "classes": tf.gather(labels, kept)}
