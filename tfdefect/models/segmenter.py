"""A class per pixel, from sigmoids (the phone-screen networks) or a softmax (`cs-model`)."""

import numpy as np
import tensorflow as tf

from tfdefect.core.defects import class_map
from tfdefect.layers.precision import float_scope
from tfdefect.losses import BinaryFocal, FrequencyFocal, Tversky
from tfdefect.models.example import Example
from tfdefect.models.model import Model, Stage, Tensors

IGNORE = 255


class Segment(Model):
    def targets(self, view: Example, rng: np.random.Generator) -> dict[str, np.ndarray]:
        labels = class_map(view.defects, self.spec.classes, *view.pixels.shape[:2])
        if view.ignore:
            labels[view.ignore.window][view.ignore.pixels] = IGNORE
        return {"labels": labels}

    def _has_background(self, logits: tf.Tensor) -> bool:
        return logits.shape[-1] > len(self.spec.classes)

    def _truth(self, labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        """Targets on the logits' grid: each class's share of a cell for a softmax, its presence for a sigmoid."""
        truth, stride = tf.one_hot(labels, 1 + len(self.spec.classes)), labels.shape[1] // logits.shape[1]
        if stride > 1:
            pool = tf.nn.avg_pool2d if self._has_background(logits) else tf.nn.max_pool2d
            truth = pool(truth, stride, stride, "VALID")
        ignored = tf.cast(tf.reduce_max(truth, -1, keepdims=True) == 0, tf.float32)
        return truth[..., -logits.shape[-1] :] - ignored

    def losses(self, batch: Tensors) -> Tensors:
        outputs, weights = self.run(batch["image"], training=True), self.weights
        truth = self._truth(batch["labels"], outputs["mask"])
        if self._has_background(outputs["mask"]):
            return self._softmax_losses(truth, outputs["mask"])
        defective = tf.cast(tf.reduce_max(truth, [1, 2, 3]) > 0, tf.float32)
        counted = tf.ones_like(defective) if weights["clean_tiles"] else defective
        losses = self._sigmoid_losses(truth, outputs["mask"], weights["per_defect_pixel"], counted)
        if "gate_mask" in outputs:
            coarse = self._truth(batch["labels"], outputs["gate_mask"])
            gate = self._sigmoid_losses(coarse, outputs["gate_mask"], False, tf.ones_like(defective))
            losses |= {f"gate_{name}": value for name, value in gate.items()}
        if "defective" in outputs:
            focal = BinaryFocal(weights["focal_alpha"], weights["focal_gamma"])
            losses["class"] = weights["classification"] * tf.reduce_mean(
                focal.call(defective[:, None], outputs["defective"])
            )
        return losses

    def _sigmoid_losses(
        self, truth: tf.Tensor, logits: tf.Tensor, per_defect_pixel: bool, counted: tf.Tensor
    ) -> Tensors:
        weights, share = self.weights, counted / tf.maximum(tf.reduce_sum(counted), 1)
        parts: dict = {
            "focal": BinaryFocal(weights["focal_alpha"], weights["focal_gamma"], per_defect_pixel),
            "tversky": Tversky(weights["false_positive"], weights["false_negative"]),
        }
        return {name: weights[name] * tf.reduce_sum(share * loss.call(truth, logits)) for name, loss in parts.items()}

    def _softmax_losses(self, truth: tf.Tensor, logits: tf.Tensor) -> Tensors:
        weights = self.weights
        focal = FrequencyFocal(weights["shares"], weights["beta"], weights["gamma"])
        losses = {"focal": weights["focal"] * tf.reduce_mean(focal.call(truth, logits))}
        if weights["dice"]:
            # Per class over the whole batch, as mIoU is per class over all images.
            found = tf.nn.softmax(logits) * tf.cast(truth >= 0, tf.float32)
            truth = tf.maximum(truth, 0)
            per_class = Tversky(0.5, 0.5).of_probabilities(truth, found, [0, 1, 2])[1:]
            present = tf.cast(tf.reduce_sum(truth, [0, 1, 2])[1:] > 0, tf.float32)
            losses["dice"] = (
                weights["dice"] * tf.reduce_sum(per_class * present) / tf.maximum(tf.reduce_sum(present), 1)
            )
        return losses

    def stages(self) -> dict[str, Stage]:
        return super().stages() | ({"gate": self.gate} if self._is_cascade else {})

    @property
    def _is_cascade(self) -> bool:
        return "gate_mask" in self.network.output

    def gate(self, images: tf.Tensor) -> Tensors:
        logit = self.run(images, part="seg_classifier")["defective"]
        with float_scope():
            return {"defective": tf.sigmoid(logit)}

    def inspect(self, images: tf.Tensor) -> Tensors:
        outputs = self.run(images, part="attention_unet" if self._is_cascade else "")
        with float_scope():
            if self._has_background(outputs["mask"]):
                return {"probabilities": tf.nn.softmax(outputs["mask"])}
            found = tf.sigmoid(outputs["mask"])
            strongest = found if found.shape[-1] == 1 else tf.reduce_max(found, -1, keepdims=True)
            whole = {"defective": tf.sigmoid(outputs["defective"])} if "defective" in outputs else {}
            return {"probabilities": tf.concat([1 - strongest, found], -1), **whole}
