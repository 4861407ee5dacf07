"""One class per image."""

import numpy as np
import tensorflow as tf

from tfdefect.core.defects import Defect
from tfdefect.layers.precision import float_scope
from tfdefect.models.example import Example
from tfdefect.models.model import GradientModel, Tensors
from tfdefect.models.steel.settings import SteelRecipe


def _size(defect: Defect) -> float:
    x0, y0, x1, y1 = defect.box or (0, 0, 0, 0)
    return defect.mask.area if defect.mask else (x1 - x0) * (y1 - y0)


class Classifier(GradientModel):
    recipe: SteelRecipe

    def targets(self, view: Example, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Of several defects, the largest names the image."""
        label = 1 + self.spec.classes.index(max(view.defects, key=_size).label) if view.defects else 0
        return {"label": np.array(label, np.int32)}

    def _known(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs if self.spec.knows_clean else outputs[..., 1:]

    def losses(self, batch: Tensors) -> Tensors:
        logits = self._known(self.run(batch["image"], training=True)["logits"])
        truth = self._known(tf.one_hot(batch["label"], 1 + len(self.spec.classes)))
        smoothing = self.recipe.loss.smoothing
        truth = truth * (1 - smoothing) + smoothing / logits.shape[-1]
        return {"class": tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(truth, logits))}

    def inspect(self, images: tf.Tensor) -> Tensors:
        outputs, count = self.run(images), len(self.spec.classes)
        with float_scope():
            scores, heat = (tf.nn.softmax(self._known(outputs[key]))[..., -count:] for key in ("logits", "map"))
            return {"scores": scores, "heat": heat}
