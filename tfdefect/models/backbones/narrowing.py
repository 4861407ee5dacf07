"""Starting a narrow ResNet from a wide ImageNet one, in closed form.

On one factory's images, most of a wide layer's channels are nearly sums of a few others. So each layer keeps the
channels that explain the rest best, and the next layer reads the dropped ones off those, by least squares.
"""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from tfdefect.layers import BatchNorm, MultiScaleConv
from tfdefect.models.backbones.published import published
from tfdefect.models.backbones.resnet import max_pool
from tfdefect.models.weights import fresh_gain, keras_kernel, leaves

MOST_ROWS = 8000
RIDGE = 1e-3


def _rows(x: tf.Tensor) -> np.ndarray:
    """Some of a map's positions, centred, as [positions, channels]."""
    rows = np.reshape(x, (-1, x.shape[-1]))
    rows = rows[:: len(rows) // MOST_ROWS | 1]
    return rows - rows.mean(0)


def choose_channels(x: tf.Tensor, count: int) -> list[int]:
    """Greedily, the channel that explains most of the variance that those before it leave."""
    rows = _rows(x)
    left, chosen = (rows.T @ rows).astype(float), list[int]()
    floor = RIDGE * left.diagonal().mean() + 1e-12
    for _ in range(count):
        gain = np.square(left).sum(0) / (left.diagonal() + floor)
        gain[chosen] = -1
        chosen.append(best := int(gain.argmax()))
        left -= np.outer(left[best], left[best]) / (left[best, best] + floor)
    return chosen


def _mixing(narrow: tf.Tensor, wide: tf.Tensor) -> np.ndarray:
    """The matrix that best gives the wide map's channels from the narrow one's."""
    known, wanted = _rows(narrow), _rows(wide)
    gram = known.T @ known
    return np.linalg.solve(gram + (RIDGE * gram.diagonal().mean() + 1e-12) * np.eye(len(gram)), known.T @ wanted)


def _convolve(x: tf.Tensor, kernel: np.ndarray, strides: int) -> tf.Tensor:
    margin = [len(kernel) // 2] * 2
    return tf.nn.conv2d(tf.pad(x, [[0, 0], margin, margin, [0, 0]]), kernel.astype(np.float32), strides, "VALID")


def _fresh_scale(kernel: np.ndarray) -> np.ndarray:
    """Filters as long as He's initialisation makes them. BN undoes any scale, but the size of Adam's steps is fixed."""
    return kernel * np.sqrt(2 / (np.square(kernel).sum((0, 1, 2)) + 1e-20))


class _Narrowing:
    def __init__(self, model: keras.Model, source: Mapping[str, np.ndarray]) -> None:
        self.layers = {place.name: layer for layer in leaves(model) if (place := published(layer))}
        self.scales = next((layer for layer in leaves(model) if isinstance(layer, MultiScaleConv)), None)
        self.source = source

    def kernel(self, name: str, grey: bool = False) -> np.ndarray:
        return keras_kernel(self.source[f"{name}.weight"], grey)

    def wide(self, x: tf.Tensor, kernel: np.ndarray, norm: str, strides: int) -> tf.Tensor:
        gamma, beta, mean, variance = (
            self.source[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gamma / np.sqrt(variance + 1e-5)
        return _convolve(x, kernel * scale, strides) + (beta - mean * scale)

    def match(self, x: tf.Tensor, wanted: tf.Tensor, norm: str) -> tf.Tensor:
        """Set a normalisation so that it gives `x` the mean, deviation and sign of `wanted`, and apply it."""
        layer = self.layers[norm]
        (mean, variance), (beta, spread) = (tf.nn.moments(each, [0, 1, 2]) for each in (x, wanted))
        gamma = tf.sqrt(spread) * np.where((_rows(x) * _rows(wanted)).sum(0) < 0, -1, 1).astype(np.float32)
        layer.moving_mean.assign(mean)
        layer.moving_variance.assign(variance)
        layer.beta.assign(beta)
        layer.gamma.assign(gamma / fresh_gain(layer))
        return tf.nn.batch_normalization(x, mean, variance, beta, gamma, layer.epsilon)

    def narrow(self, x: tf.Tensor, kernel: np.ndarray, wanted: tf.Tensor, conv: str, norm: str) -> tf.Tensor:
        layer, kernel = self.layers[conv], _fresh_scale(kernel)
        layer.kernel.assign(kernel)
        return self.match(_convolve(x, kernel, layer.strides[0]), wanted, norm)

    def stem(self, images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, list[int]]:
        """The narrow and wide maps after pooling, and the channels kept."""
        kernel = self.kernel("conv1", grey=images.shape[-1] == 1)
        wide = self.wide(images, kernel, "bn1", 2)
        pooled = max_pool(tf.nn.relu(wide))
        kept = choose_channels(pooled, self.layers["bn1"].gamma.shape[0])
        if stem := self.scales:  # the most compact filters take the least size
            energy = np.square(kernel).sum(2)
            kept.sort(key=lambda channel: -energy[1:-1, 1:-1, channel].sum() / (energy[..., channel].sum() + 1e-20))
            padded = np.pad(_fresh_scale(kernel[..., kept]), [(1, 1), (1, 1), (0, 0), (0, 0)])
            for weight, part in zip(stem.kernels, np.split(padded, len(stem.kernels), -1), strict=True):
                margin = (len(part) - weight.shape[0]) // 2
                weight.assign(part[margin : len(part) - margin, margin : len(part) - margin])
            shifted = tf.pad(images, [[0, 0], [1, 0], [1, 0], [0, 0]])[:, :-1, :-1]  # onto the wide stem's centres
            x = self.match(tf.cast(stem(shifted), tf.float32), tf.gather(wide, kept, axis=-1), "bn1")
        else:
            x = self.narrow(images, kernel[..., kept], tf.gather(wide, kept, axis=-1), "conv1", "bn1")
        return max_pool(tf.nn.relu(x)), pooled, kept

    def wide_block(self, x: tf.Tensor, name: str) -> list[tf.Tensor]:
        """The first and second normalisations' outputs, the shortcut, and the block's output."""
        projected = f"{name}.downsample.0.weight" in self.source
        first = self.wide(x, self.kernel(f"{name}.conv1"), f"{name}.bn1", 1 + projected)
        second = self.wide(tf.nn.relu(first), self.kernel(f"{name}.conv2"), f"{name}.bn2", 1)
        if projected:
            x = self.wide(x, self.kernel(f"{name}.downsample.0"), f"{name}.downsample.1", 2)
        return [first, second, x, tf.nn.relu(x + second)]

    def block(self, x: tf.Tensor, entry: tf.Tensor, maps: list[tf.Tensor], kept: list[int], name: str) -> tf.Tensor:
        first, second, shortcut, _ = maps
        mixing, hidden = _mixing(x, entry), tf.nn.relu(first)

        def step(y: tf.Tensor, kernel: np.ndarray, wanted: tf.Tensor, channels: list[int], *layers: str) -> tf.Tensor:
            names = (f"{name}.{layer}" for layer in layers)
            return self.narrow(y, kernel[..., channels], tf.gather(wanted, channels, axis=-1), *names)

        inner = choose_channels(hidden, len(kept))
        y = tf.nn.relu(step(x, mixing @ self.kernel(f"{name}.conv1"), first, inner, "conv1", "bn1"))
        y = step(y, _mixing(y, hidden) @ self.kernel(f"{name}.conv2"), second, kept, "conv2", "bn2")
        if f"{name}.downsample.0" in self.layers:
            projected = f"{name}.downsample.0.weight" in self.source
            kernel = mixing @ self.kernel(f"{name}.downsample.0") if projected else mixing[None, None]
            x = step(x, kernel, shortcut, kept, "downsample.0", "downsample.1")
        return tf.nn.relu(x + y)


def can_narrow(model: keras.Model, source: Mapping[str, np.ndarray]) -> bool:
    """Whether both are ResNets of basic blocks, and the model's is narrower somewhere, and nowhere wider or deeper."""
    norms = {
        f"{place.name}.weight": layer.gamma.shape[0]
        for layer in leaves(model)
        if isinstance(layer, BatchNorm) and (place := published(layer))
    }
    # A shortcut has a projection only where the widths differ, so the source may lack one.
    spare = [len(source.get(name, ())) - width for name, width in norms.items() if ".downsample." not in name]
    basic = "layer1.0.conv1.weight" in source and "layer1.0.conv3.weight" not in source
    return basic and min(spare, default=-1) >= 0 and max(spare[1:]) > 0


def narrow_from(model: keras.Model, source: Mapping[str, np.ndarray], images: tf.Tensor) -> None:
    """Fit the model's ResNet to the source's, on some normalised images."""
    fit = _Narrowing(model, source)
    x, wide, kept = fit.stem(images)
    for stage in range(1, 5):
        names = [name for number in range(6) if f"{(name := f'layer{stage}.{number}')}.conv1.weight" in source]
        if f"{names[0]}.conv1" not in fit.layers:
            break
        entries, maps = [wide], []
        for name in names:
            maps.append(fit.wide_block(entries[-1], name))
            entries.append(wide := maps[-1][-1])
        if f"{names[0]}.downsample.0" in fit.layers:
            kept = choose_channels(wide, fit.layers[f"{names[0]}.conv1"].filters)
        for name, entry, inside in zip(names, entries, maps, strict=False):
            if f"{name}.conv1" in fit.layers:
                x = fit.block(x, entry, inside, kept, name)
