"""Batch normalisation on TensorFlow's fused kernel, and Representative BatchNorm."""

from typing import Any

import keras
import tensorflow as tf

from tfdefect.layers.precision import float_scope


@keras.saving.register_keras_serializable("tfdefect")
class BatchNorm(keras.layers.Layer):
    """Batch normalisation of [N, H, W, C]. Keras' own is unfused, which doubles a narrow network's step on a CPU."""

    def __init__(self, momentum: float = 0.95, epsilon: float = 1e-5, gamma: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.epsilon, self.initial_gamma = momentum, epsilon, gamma

    def vector(self, name: str, channels: int, value: float, trainable: bool = True) -> keras.Variable:
        start = keras.initializers.Constant(value)
        return self.add_weight(
            name=name, shape=(channels,), initializer=start, trainable=trainable, autocast=False, aggregation="mean"
        )

    def build(self, shape: tuple) -> None:
        self.gamma = self.vector("gamma", shape[-1], self.initial_gamma)
        self.beta = self.vector("beta", shape[-1], 0)
        self.moving_mean = self.vector("moving_mean", shape[-1], 0, trainable=False)
        self.moving_variance = self.vector("moving_variance", shape[-1], 1, trainable=False)

    def normalise(self, x: tf.Tensor, scale: tf.Tensor, shift: tf.Tensor, training: bool) -> tf.Tensor:
        if not training:  # an export folds this into the convolution before it
            scale = scale * tf.math.rsqrt(self.moving_variance.value + self.epsilon)
            return x * tf.cast(scale, x.dtype) + tf.cast(shift - self.moving_mean.value * scale, x.dtype)
        y, mean, variance = tf.compat.v1.nn.fused_batch_norm(x, scale, shift, epsilon=self.epsilon)
        for average, value in (self.moving_mean, mean), (self.moving_variance, variance):
            average.value.assign_sub((average.value - value) * (1 - self.momentum))
        return y

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        gamma, beta = self.gamma.value, self.beta.value
        if training and not self.trainable:  # oneDNN fuses this form with the convolution before it
            statistics = self.moving_mean.value, self.moving_variance.value
            return tf.compat.v1.nn.fused_batch_norm(x, gamma, beta, *statistics, self.epsilon, is_training=False)[0]
        return self.normalise(x, gamma, beta, bool(training))

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape


@keras.saving.register_keras_serializable("tfdefect")
class RepresentativeBatchNorm(BatchNorm):
    """Gao et al., "Representative Batch Normalization with Feature Calibration".

    With m(·) the spatial mean of each sample and channel:
    u = x + w_m·m(x);  z = BN(u), without scale or shift;  y = γ·sigmoid(w_v·m(z) + w_b)·z + β.
    """

    def __init__(self, momentum: float = 0.9, epsilon: float = 1e-5, gamma: float = 1.0, **kwargs: Any) -> None:
        super().__init__(momentum, epsilon, gamma, **kwargs)

    def build(self, shape: tuple) -> None:
        super().build(shape)
        self.w_m = self.vector("w_m", shape[-1], 0)
        self.w_v = self.vector("w_v", shape[-1], 0)
        self.w_b = self.vector("w_b", shape[-1], 1)

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        one, zero = tf.ones(x.shape[-1]), tf.zeros(x.shape[-1])
        if training and self.trainable:
            z = self.normalise(x + tf.cast(self.w_m.value * _spatial_mean(x), x.dtype), one, zero, True)
            gain, shift = self._gain(_spatial_mean(z)), self.beta.value
        else:
            # Normalising first lets an export fold that step into the convolution before it.
            # What the centring adds is then one number per sample and channel.
            z = self.normalise(x, one, zero, False)
            mean = _spatial_mean(z)
            with float_scope():
                scaled_mean = self.moving_mean.value * tf.math.rsqrt(self.moving_variance.value + self.epsilon)
                centring = self.w_m.value * (mean + scaled_mean)
                gain = self._gain(mean + centring)
                shift = gain * centring + self.beta.value
        return z * tf.cast(gain, x.dtype) + tf.cast(shift, x.dtype)

    def _gain(self, mean: tf.Tensor) -> tf.Tensor:
        return self.gamma.value * tf.sigmoid(self.w_v.value * mean + self.w_b.value)


def _spatial_mean(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.cast(x, tf.float32), [1, 2], keepdims=True)
