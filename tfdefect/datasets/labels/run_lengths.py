"""The run-length codes of CVAT, Kaggle and Label Studio. No library that a device can install reads them."""

import numpy as np

from tfdefect.datasets.labels.shapes import LabelError

_MISFIT = "has a run-length mask that does not fit the size of its image."


def alternating(counts: list[int], height: int, width: int) -> np.ndarray:
    """CVAT: the lengths of background and mask in turn, along the rows."""
    if min(counts) < 0 or sum(counts) != height * width:
        raise LabelError(_MISFIT)
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(height, width)


def started(text: str, height: int, width: int) -> np.ndarray:
    """Kaggle: pairs of a start and a length. Pixels are numbered from 1, down the columns."""
    numbers = text.split()
    if len(numbers) % 2 or not all(map(str.isdecimal, numbers)):
        raise LabelError(f"has a run-length mask that is not pairs of a start and a length: {text[:40]!r}.")
    pixels = np.zeros(height * width, bool)
    for start, length in zip(map(int, numbers[::2]), map(int, numbers[1::2]), strict=True):
        if not 1 <= start <= len(pixels) + 1 - length:
            raise LabelError(_MISFIT)
        pixels[start - 1 : start - 1 + length] = True
    return pixels.reshape(width, height).T


def brushed(content: list[int], height: int, width: int) -> np.ndarray:
    """Label Studio: RGBA bytes along the rows, in a stream of bits. Alpha is the mask.

    The head gives the count of values, a value's bits, and four sizes for a run's length. Each run then says whether
    one value repeats, which size its length has, the length less one, and its value or values.
    """
    bits, at = "".join(f"{byte:08b}" for byte in content), 0

    def take(count: int) -> int:
        nonlocal at
        at += count
        if at > len(bits):
            raise LabelError("has a brush mask that ends early.")
        return int(bits[at - count : at], 2)

    total, value_bits, sizes = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if total != 4 * height * width:
        raise LabelError(_MISFIT)
    alpha, done = np.zeros(height * width, np.uint8), 0
    while done < total:
        repeats = take(1)
        length = take(sizes[take(2)]) + 1
        for step in [length] if repeats else [1] * length:
            alpha[done // 4 : (done + step) // 4] = take(value_bits)  # the pixels whose fourth value lies in the run
            done += step
    return (alpha > alpha.max() // 2).reshape(height, width)
