"""Marking the arithmetic that an int8 export must not quantise in full. The innermost scope wins."""

import re
from contextlib import AbstractContextManager

import tensorflow as tf

FLOAT_SCOPE, INT8_WEIGHTS_SCOPE = "keep_float", "int8_weights"


def float_scope() -> AbstractContextManager:
    """Operators made inside stay in float32: 256 levels cannot hold coordinates, or scores close to a threshold."""
    return tf.name_scope(FLOAT_SCOPE)


def int8_weights_scope() -> AbstractContextManager:
    """Dense layers and convolutions made inside get int8 weights, and all activations stay in float32.

    XNNPACK then scales each product's input as it runs, which suits a transformer: its outliers defeat fixed ranges.
    """
    return tf.name_scope(INT8_WEIGHTS_SCOPE)


def scope_of(name: str) -> str | None:
    """Which of the two an operator of this name was made in."""
    return next(reversed(re.findall(f"{FLOAT_SCOPE}|{INT8_WEIGHTS_SCOPE}", name)), None)
