"""From an image file's bytes to the network's input, inside a SavedModel's graph and as the host does it."""

import numpy as np
import tensorflow as tf

from tfdefect.artifacts.description import Input
from tfdefect.inspection.frames import GREATEST_SHRINK

GREY_WEIGHTS = (0.299, 0.587, 0.114)
PNG_MARK, PNG_DEPTH_BYTE = b"\x89PNG", 24


def decode(content: tf.Tensor, size: Input) -> tf.Tensor:
    frame, white = (size.height, size.width), 2.0**size.bits - 1
    pixels = _pixels(content, size)
    found = tf.shape(pixels)[:2]
    if size.tiled:
        fits, wanted = found == frame, f"This model takes tiles of {size.width}x{size.height} pixels"
    else:
        fits, wanted = found <= GREATEST_SHRINK * np.maximum(size.largest, frame), "This image is too large to shrink"
    checks = [tf.Assert(tf.reduce_all(fits), [f"{wanted}; its height and width are", found])]
    if 8 < size.bits < 16:  # a few highlights are ordinary
        within = tf.reduce_mean(tf.cast(pixels > int(white), tf.float32)) <= 0.01
        checks.append(tf.Assert(within, [f"Wrong depth: the image has values beyond {size.bits} bits"]))
    with tf.control_dependencies(checks):
        pixels = tf.ensure_shape(tf.cast(pixels, tf.float32), (None, None, 3))
    if size.channels == 1:
        pixels = tf.reduce_sum(pixels * GREY_WEIGHTS, -1, keepdims=True)
    resized = tf.cond(
        tf.reduce_any(2 * found > 3 * np.array(frame)),  # beyond that, bilinear sampling skips pixels
        lambda: tf.image.resize(pixels, frame, "area"),
        lambda: tf.image.resize(pixels, frame, "bilinear"),
    )
    return tf.minimum(tf.round(resized), white)


def _pixels(content: tf.Tensor, size: Input) -> tf.Tensor:
    """TensorFlow would rescale a PNG of the other depth without a word, so its header is read first."""
    header = tf.strings.substr(content + " " * (PNG_DEPTH_BYTE + 1), [0, PNG_DEPTH_BYTE], [len(PNG_MARK), 1])
    deep = tf.reduce_all(header == [PNG_MARK, bytes([16])])
    wanted = "16-bit PNG files" if size.bits > 8 else "8-bit images"
    with tf.control_dependencies([tf.Assert(deep == (size.bits > 8), [f"Wrong depth: this model takes {wanted}"])]):
        content = tf.identity(content)
    if size.bits > 8:
        return tf.cast(tf.io.decode_png(content, 3, tf.uint16), tf.int32)
    return tf.cond(
        tf.io.is_jpeg(content),
        lambda: tf.io.decode_jpeg(content, 3, dct_method="INTEGER_ACCURATE"),
        lambda: tf.io.decode_image(content, 3, expand_animations=False),
    )
