"""Batches as a tf.data stream.

A batch depends only on the seed, the step and the replica. So the same seed trains the same model, a resumed run sees
what it would have seen, and no two replicas share a batch.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfdefect.models.model import GradientModel
from tfdefect.training.data.sampling import Sampler

Batch = dict[str, np.ndarray]


def make_batch(views: Sampler, model: GradientModel, step: int, replica: int) -> Batch:
    rng = np.random.default_rng([views.recipe.seed, step, replica])
    drawn = [views.draw(rng, step) for _ in range(views.recipe.train.batch)]
    examples = [{"image": view.pixels, **model.targets(view, rng)} for view in drawn]
    return {key: _stack([example[key] for example in examples], key in model.ragged) for key in examples[0]}


def _stack(arrays: list[np.ndarray], ragged: bool) -> np.ndarray:
    if not ragged:
        return np.stack(arrays)
    length = 1 << max(max(map(len, arrays)) - 1, 7).bit_length()  # few lengths, since XLA compiles for each
    stacked = np.zeros((len(arrays), length, *arrays[0].shape[1:]), arrays[0].dtype)
    for row, array in zip(stacked, arrays, strict=True):
        row[: len(array)] = array
    return stacked


def batch_stream(
    views: Sampler, model: GradientModel, first_step: int
) -> Callable[[tf.distribute.InputContext], tf.data.Dataset]:
    """The function that `distribute_datasets_from_function` takes: each machine makes its own replicas' batches."""
    example = make_batch(views, model, 0, 0)
    types = [tf.as_dtype(value.dtype) for value in example.values()]
    shapes = {k: (len(v), None, *v.shape[2:]) if k in model.ragged else v.shape for k, v in example.items()}

    def stream(context: tf.distribute.InputContext) -> tf.data.Dataset:
        local = context.num_replicas_in_sync // context.num_input_pipelines

        def make(number: np.int64) -> list[np.ndarray]:
            step, replica = divmod(int(number), local)
            return list(make_batch(views, model, step, context.input_pipeline_id * local + replica).values())

        def load(number: tf.Tensor) -> dict[str, tf.Tensor]:
            values = tf.numpy_function(make, [number], types)
            return {key: tf.ensure_shape(value, shapes[key]) for key, value in zip(shapes, values, strict=True)}

        options = tf.data.Options()
        options.autotune.enabled = False  # with it, dropping an iterator can block for seconds
        numbers = tf.data.Dataset.counter(first_step * local)
        loaded = numbers.map(tf.autograph.experimental.do_not_convert(load), num_parallel_calls=local)
        return loaded.prefetch(2 * local).with_options(options)

    return stream
