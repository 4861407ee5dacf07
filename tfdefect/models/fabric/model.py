"""A class per pixel from a softmax, with the frequency-weighted focal loss."""

import tensorflow as tf

from tfdefect.layers.precision import float_scope
from tfdefect.losses import FrequencyFocal, Tversky
from tfdefect.models.fabric.settings import FabricRecipe
from tfdefect.models.model import Tensors
from tfdefect.models.segmenter import Segmenter


class CsModel(Segmenter):
    recipe: FabricRecipe

    def losses(self, batch: Tensors) -> Tensors:
        logits, loss = self.run(batch["image"], training=True)["mask"], self.recipe.loss
        truth = self.truth(batch["labels"], logits, tf.nn.avg_pool2d)  # each class's share of a cell
        focal = FrequencyFocal(loss.shares, loss.beta, loss.gamma)
        losses = {"focal": loss.focal * tf.reduce_mean(focal.call(truth, logits))}
        if loss.dice:
            # Per class over the whole batch, as mIoU is per class over all images.
            found = tf.nn.softmax(logits) * tf.cast(truth >= 0, tf.float32)
            truth = tf.maximum(truth, 0)
            per_class = Tversky(0.5, 0.5).of_probabilities(truth, found, [0, 1, 2])[1:]
            present = tf.cast(tf.reduce_sum(truth, [0, 1, 2])[1:] > 0, tf.float32)
            losses["dice"] = loss.dice * tf.reduce_sum(per_class * present) / tf.maximum(tf.reduce_sum(present), 1)
        return losses

    def inspect(self, images: tf.Tensor) -> Tensors:
        logits = self.run(images)["mask"]
        with float_scope():
            return {"probabilities": tf.nn.softmax(logits)}
