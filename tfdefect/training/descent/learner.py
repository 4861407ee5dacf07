"""A network with its optimiser: one distributed step, and the state that a checkpoint must hold."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

import keras
import numpy as np
import tensorflow as tf

from tfdefect.artifacts.description import Spec
from tfdefect.core.errors import TfdefectError
from tfdefect.models.model import GradientModel, Tensors
from tfdefect.models.registry import build_model
from tfdefect.models.settings import Recipe
from tfdefect.models.weights import freeze_encoder, leaves, named_weights
from tfdefect.training import hardware
from tfdefect.training.data.batches import batch_stream
from tfdefect.training.data.sampling import Sampler
from tfdefect.training.descent.optimiser import Optimiser, learning_rate


class Learner:
    def __init__(self, recipe: Recipe, spec: Spec) -> None:
        self.strategy = hardware.strategy()
        self.waited = 0.0
        """The seconds for which the last step waited for its batch."""
        policy, xla = hardware.arithmetic(recipe)
        pretrained, previous = recipe.is_pretrained, keras.config.dtype_policy()
        keras.utils.set_random_seed(recipe.seed)
        keras.config.set_dtype_policy(policy)
        try:
            with self.strategy.scope():
                self.model = cast(GradientModel, build_model(recipe, spec))
                network = self.model.network
                freeze_encoder(network, recipe.train.frozen_stages if pretrained else 0)
                self.optimiser = Optimiser(network, recipe.train, pretrained)
        except (ValueError, IndexError, TypeError, ZeroDivisionError) as error:
            raise TfdefectError(f"{recipe.model} cannot be built with these network settings: {error}") from error
        finally:
            keras.config.set_dtype_policy(previous)
        dropout = [layer for layer in leaves(network) if hasattr(layer, "seed_generator")]
        self._state = (
            {f"weights/{name}": weight.value for name, weight in named_weights(network).items()}
            | {f"optimiser/{name}": slot for name, slot in self.optimiser.slots.items()}
            | {f"random/{number}": layer.seed_generator.state.value for number, layer in enumerate(dropout)}
        )
        self._differentiate = (
            tf.function(self._gradients, jit_compile=True, autograph=False) if xla else self._gradients
        )
        self._step = tf.function(self._distributed_step, autograph=False, reduce_retracing=True)

    def batches(self, views: Sampler, first_step: int) -> Iterator:
        return iter(self.strategy.distribute_datasets_from_function(batch_stream(views, self.model, first_step)))

    def step(self, batches: Iterator, number: int, progress: float) -> tuple[dict[str, float], float]:
        """Train on the next batch. Returns its losses, and the first machine's `progress`, which all must follow."""
        (losses, agreed), waited = self._step(batches, tf.constant([number, progress], tf.float32))
        self.waited = float(waited)
        return {name: float(value) for name, value in losses.items()}, float(agreed)

    def _gradients(self, batch: Tensors) -> tuple[Tensors, list[tf.Tensor]]:
        variables = list(self.optimiser.variables.values())
        with tf.GradientTape() as tape:
            losses = self.model.losses(batch)
            total = tf.add_n(list(losses.values()))
        gradients = tape.gradient(total, variables, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        return losses, [tf.convert_to_tensor(gradient) for gradient in gradients]

    def _distributed_step(self, batches: Iterator, clock: tf.Tensor) -> Any:
        def replica_step(batch: Tensors) -> tuple[Tensors, tf.Tensor]:
            with tf.control_dependencies([waited]):  # or the clock may be read only when the step is over
                batch = {name: tf.identity(value) for name, value in batch.items()}
            (losses, gradients), progress = self._differentiate(batch), clock[1]
            if (replicas := self.strategy.num_replicas_in_sync) > 1:
                context = tf.distribute.get_replica_context()
                progress *= tf.cast(context.replica_id_in_sync_group == 0, tf.float32) * replicas
                losses, gradients, progress = context.all_reduce("MEAN", (losses, gradients, progress))
            self.optimiser.apply(gradients, clock[0], learning_rate(progress, self.optimiser.settings))
            return losses, progress

        with tf.control_dependencies([asked := tf.timestamp()]):
            batch = next(batches)
        with tf.control_dependencies(tf.nest.flatten(batch, expand_composites=True)):
            waited = tf.timestamp() - asked
        return self.strategy.experimental_local_results(self.strategy.run(replica_step, (batch,)))[0], waited

    def state(self) -> dict[str, np.ndarray]:
        return {name: variable.numpy() for name, variable in self._state.items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        for name, variable in self._state.items():
            variable.assign(state[name])

    def wait_for_all(self) -> None:
        """A machine that left early would count as failed, and take the others down."""
        if hardware.cluster()[0] > 1:
            self.strategy.reduce("SUM", self.strategy.run(tf.function(lambda: tf.constant(1.0))), axis=None).numpy()
