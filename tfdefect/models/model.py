"""A network with the decoding of its outputs and, if it learns by gradients, its targets and losses."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdefect.artifacts.description import Spec
from tfdefect.layers import Normalise
from tfdefect.layers.precision import float_scope
from tfdefect.models.example import Example
from tfdefect.models.registry import fresh_network
from tfdefect.models.settings import Recipe

Tensors = dict[str, tf.Tensor]
Stage = Callable[[tf.Tensor], Tensors]


class Model(ABC):
    """What the back ends and the exports need."""

    def __init__(self, recipe: Recipe, spec: Spec) -> None:
        self.recipe, self.spec, size = recipe, spec, recipe.input
        self.network: keras.Model = fresh_network(recipe, spec.input.channels, len(spec.classes))
        self.normalise = Normalise(size.mean, size.deviation, size.normalise, size.median)

    def run(self, images: tf.Tensor, training: bool = False, part: str = "") -> Any:
        """The raw outputs, in float32, of the network or of one named part of it."""
        with float_scope():
            images = tf.cast(images, tf.float32)
        model = self.network.get_layer(part) if part else self.network
        return as_float(model(self.normalise(images), training=training))

    def stages(self) -> dict[str, Stage]:
        """The functions that a back end runs, as `tfdefect.inspection.backends` describes them."""
        return {"inspect": self.inspect}

    def image_spec(self, batch: int | None) -> tf.TensorSpec:
        size = self.spec.input
        dtype = tf.uint8 if size.bits == 8 else tf.int32  # Android's Java API and the REST API have no uint16
        return tf.TensorSpec((batch, size.height, size.width, size.channels), dtype, "image")

    @abstractmethod
    def inspect(self, images: tf.Tensor) -> Tensors: ...


class GradientModel(Model):
    """What the training loop needs besides."""

    ragged: tuple[str, ...] = ()
    """Targets whose first axis differs between images; a batch pads them with zeros."""
    pixel_major: tuple[str, ...] = ()
    """Layers whose channels go through all classes for one pixel after another. Every other head is class-major."""

    def boxes_and_labels(self, view: Example) -> tuple[np.ndarray, np.ndarray]:
        boxes = np.array([defect.box for defect in view.defects], np.float32).reshape(-1, 4)
        return boxes, np.array([self.spec.classes.index(defect.label) for defect in view.defects], np.int32)

    @abstractmethod
    def targets(self, view: Example, rng: np.random.Generator) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def losses(self, batch: Tensors) -> Tensors:
        """Named and weighted scalars; training minimises their sum."""


def as_float(outputs: Any) -> Any:
    return tf.nest.map_structure(lambda x: tf.cast(x, tf.float32), outputs)


def trace(stage: Stage, image: tf.TensorSpec) -> Callable[..., Tensors]:
    """A stage as a graph whose one input is named `image`."""
    return tf.function(lambda image: stage(image), autograph=False).get_concrete_function(image)
