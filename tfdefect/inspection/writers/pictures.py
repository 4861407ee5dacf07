"""Overlay and mask files."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import UNKNOWN, Defect, class_map
from tfdefect.core.drawing import class_colour
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import write_bytes
from tfdefect.core.images import read_image
from tfdefect.core.terminal import printable
from tfdefect.inspection.result import Result
from tfdefect.inspection.writers.labelme import proposed
from tfdefect.inspection.writers.overlay import draw_overlay
from tfdefect.inspection.writers.places import mark_of, mirror
from tfdefect.tasks import TASKS
from tfdefect.tasks.findings import Findings

LEGIBLE_SIDE = 512
"""A small image is enlarged towards this, so that its reasons and sizes are not cut off."""
SOURCE_KEY = "tfdefect source"
CLASS_LIST = "class_names.txt"


def source_mark(path: Path) -> str | None:
    """What a picture that was written here says about the image it belongs to; None for any other file."""
    try:
        with PngImagePlugin.PngImageFile(path) as picture:
            return picture.info.get(SOURCE_KEY)
    except (OSError, SyntaxError, ValueError):
        return None


class Overlays:
    """One folder of pictures, which mirrors the folders of the images."""

    kind = "overlay"
    made = staticmethod(source_mark)

    def __init__(self, folder: Path, sources: list[Path], spec: Spec) -> None:
        self.classes = spec.classes
        self._targets = mirror(
            self.kind, folder, sources, ".png", lambda file, image: source_mark(file) == mark_of(self.kind, image)
        )

    def write(self, result: Result) -> None:
        target = self._targets[result.image]
        if result.findings is None:
            target.unlink(missing_ok=True)  # an earlier run's picture would speak for an image that was not inspected
            return
        notes, content = PngImagePlugin.PngInfo(), io.BytesIO()
        notes.add_text(SOURCE_KEY, mark_of(self.kind, result.image))
        self._picture(result, result.findings).save(content, "PNG", pnginfo=notes, compress_level=1)
        write_bytes(target, content.getvalue())

    def _picture(self, result: Result, findings: Findings) -> Image.Image:
        pixels = read_image(result.image)
        if (factor := LEGIBLE_SIDE // max(pixels.shape[:2])) > 1:
            pixels = pixels.repeat(factor, 0).repeat(factor, 1)
        return Image.fromarray(draw_overlay(pixels, result, self.classes))


class Masks(Overlays):
    """Palette pictures of class numbers, with a list of the names. `unknown` follows the model's own classes."""

    kind = "mask"

    def __init__(self, folder: Path, sources: list[Path], spec: Spec) -> None:
        if "mask" not in TASKS[spec.task].shapes:
            raise TfdefectError(f"A {spec.network} model gives no masks. Ask for overlays instead.")
        super().__init__(folder, sources, spec)
        self.classes = list(dict.fromkeys([*spec.classes, UNKNOWN]))
        _list_classes(folder / CLASS_LIST, self.classes)

    def _picture(self, result: Result, findings: Findings) -> Image.Image:
        # A class that a server's newer version has added has no number here.
        defects: list[Defect] = [
            each if each.label in self.classes else replace(each, label=UNKNOWN)
            for each in proposed(result, findings, ("box", "mask"))
        ]
        picture = Image.fromarray(class_map(defects[::-1], self.classes, findings.height, findings.width))
        colours = [class_colour(index) for index in range(len(self.classes))]
        picture.putpalette(np.array([(0, 0, 0), *colours], np.uint8).tobytes().ljust(768, b"\0"))
        return picture


def _list_classes(path: Path, classes: Sequence[str]) -> None:
    lines = [" " * name.startswith("#") + printable(name) for name in ("_background_", *classes)]  # never a comment
    if not path.exists():
        write_bytes(path, "".join(f"{line}\n" for line in lines).encode())
    elif path.read_text("utf-8-sig", "replace").splitlines() != lines:
        raise TfdefectError(f"{path} lists other classes than this model's. Choose another folder for the masks.")
