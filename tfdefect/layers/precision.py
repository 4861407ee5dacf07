"""Marking the arithmetic that an int8 export must leave in float."""

from contextlib import AbstractContextManager

import tensorflow as tf

FLOAT_SCOPE = "keep_float"


def float_scope() -> AbstractContextManager:
    """Operators made inside stay in float32: 256 levels cannot hold coordinates, or scores close to a threshold."""
    return tf.name_scope(FLOAT_SCOPE)
