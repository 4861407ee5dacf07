"""Adam, SGD and Muon, on TensorFlow's fused update kernels.

Keras' optimisers make a dozen operators per variable. For an edge network on a CPU that is an eighth of each step, and
three quarters of the time that tracing takes.
"""

import math

import keras
import tensorflow as tf

from tfdefect.models.backbones.published import published
from tfdefect.models.settings import TrainSettings
from tfdefect.models.weights import leaves, named_weights

MOMENTUM = 0.9
NEWTON_SCHULZ = [(3.4445, -4.775, 2.0315)] * 4
"""Each round maps a singular value s to a·s + b·s³ + c·s⁵, which lifts the small ones towards 1."""
NARROWEST_MATRIX = 16


def learning_rate(progress: tf.Tensor, settings: TrainSettings) -> tf.Tensor:
    """A short ramp, then a cosine, over progress from 0 to 1, whether steps or the clock drive it."""
    cosine = (1 + tf.cos(math.pi * tf.minimum(progress, 1.0))) / 2
    ramp = tf.minimum(0.05 + progress / settings.warm_up, 1.0) if settings.warm_up else 1.0
    return settings.learning_rate * ramp * (settings.final_share + (1 - settings.final_share) * cosine)


def orthogonalise(update: tf.Tensor) -> tf.Tensor:
    """A kernel's update with every singular value near the same, and about as long as one of Adam's.

    This is Muon (Jordan et al.), scaled as by Liu et al., "Muon is Scalable for LLM Training".
    """
    x = tf.reshape(update, [-1, update.shape[-1]])
    tall, length = x.shape[0] >= x.shape[1], 0.2 * math.sqrt(max(x.shape))
    x, identity = tf.math.l2_normalize(x, epsilon=1e-30), tf.eye(min(x.shape))
    for a, b, c in NEWTON_SCHULZ:
        gram = tf.matmul(x, x, transpose_a=tall, transpose_b=not tall)
        factor = a * identity + gram @ (b * identity + c * gram)
        x = x @ factor if tall else factor @ x
    return tf.reshape(x * length, update.shape)


def _rule(optimizer: str, layer: keras.Layer, shape: tuple[int, ...]) -> str:
    """Muon leaves to Adam vectors, first and depthwise kernels, which are narrow, and predictors, which have a bias."""
    hidden = len(shape) == 4 and min(shape[2:]) >= NARROWEST_MATRIX and not layer.use_bias
    return "adam" if optimizer == "muon" and not hidden else optimizer


class Optimiser:
    def __init__(self, network: keras.Model, settings: TrainSettings, pretrained: bool) -> None:
        """A pretrained encoder learns at `settings.encoder_rate` of the rate."""
        weights, layers = named_weights(network), {layer.name: layer for layer in leaves(network)}
        self.variables = {name: weight.value for name, weight in weights.items() if weight.trainable}
        owners = {name: layers[name.partition("/")[0]] for name in self.variables}
        self.settings, self.slow = settings, {name for name in owners if pretrained and published(owners[name])}
        self.rules = {name: _rule(settings.optimizer, owners[name], weights[name].shape) for name in owners}
        self.slots = {
            f"{kind}/{name}": tf.Variable(tf.zeros(variable.shape), trainable=False)
            for name, variable in self.variables.items()
            for kind in (["mean", "square"] if self.rules[name] == "adam" else ["mean"])
        }

    def apply(self, gradients: list[tf.Tensor], step: tf.Tensor, rate: tf.Tensor) -> None:
        """Update this replica's copy. Every replica must be given the same gradients."""
        settings = self.settings
        if settings.clip_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, settings.clip_norm)
        adam = {
            "beta1": tf.constant(MOMENTUM),
            "beta2": tf.constant(settings.beta2),
            "beta1_power": MOMENTUM ** (step + 1),
            "beta2_power": settings.beta2 ** (step + 1),
            "epsilon": tf.constant(1e-8),
        }
        slow_rate = rate * settings.encoder_rate
        for (name, variable), gradient in zip(self.variables.items(), gradients, strict=True):
            own_rate = slow_rate if name in self.slow else rate
            if len(variable.shape) > 1 and settings.l2:
                gradient += 2 * settings.l2 * variable
            if len(variable.shape) > 1 and settings.weight_decay:
                tf.raw_ops.ResourceApplyGradientDescent(
                    var=variable.handle, alpha=own_rate * settings.weight_decay, delta=variable
                )
            common = {"var": variable.handle, "grad": gradient, "lr": own_rate}
            mean = self.slots[f"mean/{name}"].handle
            if self.rules[name] == "muon":
                momentum = MOMENTUM * self.slots[f"mean/{name}"] + gradient
                tf.raw_ops.AssignVariableOp(resource=mean, value=momentum)
                update = orthogonalise(MOMENTUM * momentum + gradient)
                tf.raw_ops.ResourceApplyGradientDescent(var=variable.handle, alpha=own_rate, delta=update)
            elif self.rules[name] == "adam":
                tf.raw_ops.ResourceApplyAdam(m=mean, v=self.slots[f"square/{name}"].handle, **common, **adam)
            else:
                tf.raw_ops.ResourceApplyMomentum(accum=mean, momentum=MOMENTUM, **common)
