"""Notices a frame that is unlike the training images: in size, in light or focus, or in one of its parts."""

import numpy as np

from tfdefect.artifacts.description import Spec
from tfdefect.inspection.frame_ranges import EVENNESS, LEVELS, UNBOUNDED, fit_camera, widened
from tfdefect.inspection.frame_statistics import PARTS, Parts, repeats, whole

__all__ = ["FrameCheck", "fit_camera", "widened"]

LEAST_SIDE = 8
MOST_BANDS = 64
_FAULTS = {
    "brightness": ("too dark", "overexposed"),
    "clipped": ("", "overexposed"),
    "sharpness": ("out of focus", ""),
    "detail": ("out of focus", ""),
    "repeated rows": ("", "torn frame"),
    "repeated columns": ("", "torn frame"),
}


class FrameCheck:
    """Each test runs only if the description holds its range. `any_size` accepts frames of other sizes."""

    def __init__(self, spec: Spec, any_size: bool = False) -> None:
        self.camera, self.input, self.any_size = spec.camera, spec.input, any_size
        self._least = np.array([[self._range(name)[0] for name in names] for names in (LEVELS, EVENNESS)])

    def __call__(self, pixels: np.ndarray) -> tuple[str, ...]:
        """Why the frame, which has the model's depth, cannot be trusted."""
        height, width = pixels.shape[:2]
        if min(height, width) < LEAST_SIDE:
            return (f"wrong size: {width}×{height} is too small to inspect",)
        doubts = self._size(height, width), self.camera and (self._light(pixels) or self._parts(pixels))
        return tuple(doubt for doubt in doubts if doubt)

    def _range(self, name: str) -> tuple[float, float]:
        return self.camera.get(name, (0.0, UNBOUNDED))

    def _size(self, height: int, width: int) -> str | None:
        tallest, widest = self.input.largest
        if self.any_size or not tallest:
            return None
        if "shape" in self.camera:
            sides = {"height": height, "width": width, "shape": width / height}
            shrunk = height < self.camera["height"][0] and width < self.camera["width"][0]
            unlike = any(not self.camera[name][0] <= value <= self.camera[name][1] for name, value in sides.items())
        else:  # only the greatest sides are known, and the others may have been a good deal smaller
            less, more = sorted((height / tallest, width / widest))
            shrunk = more <= 0.5
            unlike = shrunk or less < 0.125 or more > 1.25
        # A scan of any length keeps its width.
        if shrunk if self.input.tiled else unlike:
            return f"wrong size: {width}×{height} is unlike the training images, of up to {widest}×{tallest}"
        return None

    def _outside(self, statistics: dict[str, float]) -> str | None:
        """The first only: a black or white frame has no detail either."""
        for name, value in statistics.items():
            (low, high), (if_low, if_high) = self._range(name), _FAULTS[name]
            if value < low:
                return f"{if_low}: {name} {value:.3g} < {low:.3g}"
            if value > high:
                return f"{if_high}: {name} {value:.3g} > {high:.3g}"
        return None

    def _light(self, pixels: np.ndarray) -> str | None:
        """A long scan is read in lengths like the training images', since a lamp can fail midway."""
        height = len(pixels)
        bands = min(max(height // max(self.input.largest[0] or height, self.input.height), 1), MOST_BANDS)
        for band in range(bands):
            top, bottom = band * height // bands, (band + 1) * height // bands
            if fault := self._outside(whole(pixels[top:bottom], self.input.bits)):
                return fault if bands == 1 else f"{fault}, in rows {top} to {bottom}"
        return None

    def _parts(self, pixels: np.ndarray) -> str | None:
        if LEVELS[0] not in self.camera:
            return None
        parts = Parts(pixels, self.input.bits)
        # Both must be low: a sharp defect on a plain part makes the rest uneven, and a plainer part is weak all over.
        faulty = (parts.weakest.ravel() < self._least[0]) & (parts.evenness.ravel() < self._least[1])
        if faulty.any():
            index = int(faulty.argmax())
            measure, part = divmod(index, len(PARTS))
            fault = "partly blank or blurred: detail" if measure else "partly dark: brightness"
            value, least = parts.weakest[measure, part], self._least[0, index]
            return f"{fault} {value:.3g} < {least:.3g}, in {parts.place(measure, part)}"
        # A scan may be stitched from pieces that overlap.
        single = len(pixels) <= self._range("height")[1] and pixels.shape[1] <= self._range("width")[1]
        return self._outside(repeats(pixels)) if single else None
