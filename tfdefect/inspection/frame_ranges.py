"""Learns from the training images what an ordinary frame is. benchmarks/camera_check.py measures the margins."""

import math
from collections.abc import Iterable

import numpy as np

from tfdefect.artifacts.description import Input
from tfdefect.core.images import bit_depth
from tfdefect.inspection import colour
from tfdefect.inspection.frame_statistics import MEASURES, PARTS, Parts, repeats, whole

Camera = dict[str, tuple[float, float]]
UNBOUNDED = 1e9
LEVELS = [f"{measure} of {part}" for measure in MEASURES for part in PARTS]
EVENNESS = [f"evenness of {name}" for name in LEVELS]
_LEVEL_MARGINS = np.array([0.5] * 6 + [0.65, 0.38, 0.38] * 4)
_EVENNESS_MARGINS = np.array([0.45, 0.35, 0.2] * 2 + [0.65, 0.55, 0.25] * 4)


def fit_camera(images: Iterable[np.ndarray], input: Input | None = None) -> Camera:
    """The range of each statistic, with a margin that is wider when the images are few or varied.

    With `input`, the images have its depth and their own channels, and a grey model learns how much colour is usual.
    """
    rows, colours = [], []
    for pixels in images:
        bits, (height, width) = input.bits if input else bit_depth(pixels), pixels.shape[:2]
        if min(height, width) >= 8:
            parts = Parts(pixels, bits)
            row = whole(pixels, bits) | repeats(pixels) | {"height": height, "width": width, "shape": width / height}
            rows.append(row | dict(zip(LEVELS + EVENNESS, [*parts.weakest.flat, *parts.evenness.flat], strict=True)))
        if input and input.channels == 1:
            colours.append(colour.measure_colour(pixels, bits))
    if not rows:
        return {}
    seen = {name: np.array([row[name] for row in rows], float) for name in rows[0]}
    blank = (seen["brightness"] < np.median(seen["brightness"]) / 10) | (seen["clipped"] > 0.98)
    if blank.mean() <= 0.05:  # a few black or white frames among them must not make such frames ordinary
        seen = {name: values[~blank] for name, values in seen.items()}
    slack = 1 + 5 / len(seen["brightness"])
    camera = _ranges(seen, slack) | (colour.colour_ranges(np.array(colours), slack) if colours else {})
    return {name: (float(f"{low:.5g}"), float(f"{high:.5g}")) for name, (low, high) in camera.items()}


def _ranges(seen: dict[str, np.ndarray], slack: float) -> Camera:
    count = len(seen["brightness"])

    def unseen(name: str, weight: float) -> float:
        """The factor by which further images may pass the extremes of these."""
        return math.exp(weight * np.log(seen[name] + 1e-3).std() / count)

    def around(name: str, below: float, above: float, weight: float) -> tuple[float, float]:
        factor = slack * unseen(name, weight)
        return seen[name].min() * below / factor, min(seen[name].max() * above * factor, UNBOUNDED)

    darkest, brightest = around("brightness", 0.6, 1.6, 10)
    camera = {"brightness": (darkest, brightest + 1.6 * slack)}
    camera["clipped"] = 0.0, 1 - (1 - seen["clipped"].max()) / 2 / math.sqrt(slack)
    camera |= {name: (around(name, low, 1, 10)[0], UNBOUNDED) for name, low in (("detail", 0.5), ("sharpness", 0.35))}
    camera |= {name: around(name, 1 / 1.05, 1.05, 15) for name in ("height", "width", "shape")}
    camera |= {name: (0.0, seen[name].max() * slack + 0.15) for name in ("repeated rows", "repeated columns")}
    for name, margin in zip(LEVELS, _LEVEL_MARGINS, strict=True):
        camera[name] = max(np.quantile(seen[name], 0.1) * margin - 0.03, 0), UNBOUNDED  # flat may become flatter
    for name, margin in zip(EVENNESS, _EVENNESS_MARGINS, strict=True):
        camera[name] = seen[name].min() * margin / (1 + 2 / count) / unseen(name, 20), UNBOUNDED
    return camera


def widened(camera: Camera, parent: Camera) -> Camera:
    """What is ordinary to either model."""
    both = camera.keys() & parent.keys()
    merged = {name: (min(camera[name][0], parent[name][0]), max(camera[name][1], parent[name][1])) for name in both}
    return parent | camera | merged
