"""The screen alone, which is the model `anomaly`, and the screen in front of any other model."""

from functools import reduce
from typing import Any

import keras
import tensorflow as tf

from tfdefect.artifacts.description import Spec
from tfdefect.layers import Normalise
from tfdefect.layers.precision import float_scope
from tfdefect.models.model import Model, Stage, Tensors
from tfdefect.models.screen.layers import resize
from tfdefect.models.screen.network import anomaly
from tfdefect.models.settings import Recipe
from tfdefect.tasks import TASKS


class Screen(Model):
    def __init__(self, recipe: Recipe, spec: Spec) -> None:
        self.recipe, self.spec = recipe, spec
        self.network = anomaly(spec.input.channels, len(spec.classes), recipe.screen)
        self.normalise = Normalise(recipe.input.mean, recipe.screen.deviation, "exposure")

    def run(self, images: tf.Tensor, training: bool = False, part: str = "") -> Any:
        """A larger frame is shrunk first, so that fewer pixels are normalised."""
        size = self.recipe.screen.height, self.recipe.screen.width
        if 0 < size[0] < images.shape[1]:
            with float_scope():
                images = resize(tf.cast(images, tf.float32), size)
        return super().run(images, training, part)

    def inspect(self, images: tf.Tensor) -> Tensors:
        outputs = self.run(images)
        if not self.recipe.screen.heads:
            return outputs
        with float_scope():
            logits = reduce(tf.add, outputs["heads"]) / len(outputs["heads"])
            verdict = tf.sigmoid(logits[..., :1])
            return {
                "novelty": outputs["novelty"],
                "evidence": tf.concat([verdict, tf.nn.softmax(logits[..., 1:])], -1),
                "defective": tf.reduce_max(verdict, [1, 2]),
            }


class Screened(Model):
    """Heads become the gate, so that the paper's network runs only where there is a defect to describe."""

    def __init__(self, inner: Model, screen: Screen) -> None:
        self.recipe, self.spec, self.inner, self.screen = screen.recipe, screen.spec, inner, screen
        self.network = keras.Model()
        self.network.parts = [inner.network, screen.network]

    def stages(self) -> dict[str, Stage]:
        if self.recipe.screen.heads and TASKS[self.spec.task].shapes:
            return {"inspect": self._shapes, "gate": self.screen.inspect}
        if gate := self.inner.stages().get("gate"):
            return {"inspect": self.inner.inspect, "gate": lambda images: gate(images) | self.screen.inspect(images)}
        return super().stages()

    def _shapes(self, images: tf.Tensor) -> Tensors:
        outputs = self.inner.inspect(images)
        return {name: outputs[name] for name in TASKS[self.spec.task].outputs}

    def inspect(self, images: tf.Tensor) -> Tensors:
        outputs, seen = self.inner.inspect(images), self.screen.inspect(images)
        if self.recipe.screen.heads:  # a classifier: the heads say how likely a defect is, and the network which
            with float_scope():
                shares = outputs["scores"] + 1e-12
                outputs["scores"] = shares / tf.reduce_sum(shares, -1, keepdims=True) * seen["defective"]
        return outputs | {"novelty": seen["novelty"]}
