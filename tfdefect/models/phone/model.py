"""A sigmoid per class and pixel, with focal and Tversky losses; and the tile classifier beside or before it."""

import tensorflow as tf

from tfdefect.layers.precision import float_scope
from tfdefect.losses import BinaryFocal, Tversky
from tfdefect.models.model import Stage, Tensors
from tfdefect.models.phone.settings import Phone
from tfdefect.models.segmenter import Segmenter


class MaskModel(Segmenter):
    recipe: Phone
    pixel_major = ("unet_mask",)

    def losses(self, batch: Tensors) -> Tensors:
        outputs, loss = self.run(batch["image"], training=True), self.recipe.loss
        defective = tf.cast(tf.reduce_max(self._presence(batch, outputs["mask"]), [1, 2, 3]) > 0, tf.float32)
        counted = tf.ones_like(defective) if loss.clean_tiles else defective
        losses = self._mask_losses(batch, outputs["mask"], loss.per_defect_pixel, counted)
        return losses | self._classifier_losses(batch, outputs, defective)

    def _presence(self, batch: Tensors, logits: tf.Tensor) -> tf.Tensor:
        return self.truth(batch["labels"], logits, tf.nn.max_pool2d)[..., 1:]

    def _mask_losses(self, batch: Tensors, logits: tf.Tensor, per_defect_pixel: bool, counted: tf.Tensor) -> Tensors:
        loss, truth = self.recipe.loss, self._presence(batch, logits)
        share = counted / tf.maximum(tf.reduce_sum(counted), 1)
        focal = share * BinaryFocal(loss.focal_alpha, loss.focal_gamma, per_defect_pixel).call(truth, logits)
        tversky = share * Tversky(loss.false_positive, loss.false_negative).call(truth, logits)
        return {"focal": loss.focal * tf.reduce_sum(focal), "tversky": loss.tversky * tf.reduce_sum(tversky)}

    def _classifier_losses(self, batch: Tensors, outputs: Tensors, defective: tf.Tensor) -> Tensors:
        return {}

    def inspect(self, images: tf.Tensor) -> Tensors:
        return _probabilities(self.run(images)["mask"])


class ClassModel(MaskModel):
    def _classifier_losses(self, batch: Tensors, outputs: Tensors, defective: tf.Tensor) -> Tensors:
        loss = self.recipe.loss
        focal = BinaryFocal(loss.focal_alpha, loss.focal_gamma).call(defective[:, None], outputs["defective"])
        return {"class": loss.classification * tf.reduce_mean(focal)}

    def inspect(self, images: tf.Tensor) -> Tensors:
        outputs = self.run(images)
        return _probabilities(outputs["mask"]) | _defective(outputs["defective"])


class CascadeModel(ClassModel):
    def _classifier_losses(self, batch: Tensors, outputs: Tensors, defective: tf.Tensor) -> Tensors:
        coarse = self._mask_losses(batch, outputs["gate_mask"], False, tf.ones_like(defective))
        losses = {f"gate_{name}": value for name, value in coarse.items()}
        return losses | super()._classifier_losses(batch, outputs, defective)

    def stages(self) -> dict[str, Stage]:
        return super().stages() | {"gate": self.gate}

    def gate(self, images: tf.Tensor) -> Tensors:
        return _defective(self.run(images, part="seg_classifier")["defective"])

    def inspect(self, images: tf.Tensor) -> Tensors:
        return _probabilities(self.run(images, part="attention_unet")["mask"])


def _probabilities(logits: tf.Tensor) -> Tensors:
    with float_scope():
        found = tf.sigmoid(logits)
        strongest = found if found.shape[-1] == 1 else tf.reduce_max(found, -1, keepdims=True)
        return {"probabilities": tf.concat([1 - strongest, found], -1)}


def _defective(logit: tf.Tensor) -> Tensors:
    with float_scope():
        return {"defective": tf.sigmoid(logit)}
