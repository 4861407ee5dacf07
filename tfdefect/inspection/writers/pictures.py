"""Overlay and mask files, named so that none replaces another image's or a file of the user's."""

import hashlib
import io
import itertools
import os
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from tfdefect.core.defects import class_map
from tfdefect.core.drawing import class_colour, draw_defects, draw_heat
from tfdefect.core.files import write_bytes
from tfdefect.core.images import read_image
from tfdefect.inspection.result import Result
from tfdefect.tasks.findings import Findings

OVERLAY_SIDE = 4096
"""A larger image's overlay is shrunk to this. Masks always have the image's size."""
SOURCE_KEY = "tfdefect source"


def source_mark(path: Path) -> str | None:
    """What a picture that was written here says about the image it belongs to; None for any other file."""
    try:
        with PngImagePlugin.PngImageFile(path) as picture:
            return picture.info.get(SOURCE_KEY)
    except (OSError, SyntaxError, ValueError):
        return None


class Pictures:
    """One folder of overlays or of masks, which mirrors the folders of the images."""

    def __init__(self, kind: str, folder: Path, sources: list[Path], classes: list[str]) -> None:
        self.kind, self.classes = kind, classes
        folder.mkdir(parents=True, exist_ok=True)
        absolute = [Path(os.path.abspath(source)) for source in sources]
        levels = zip(*(source.parent.parts for source in absolute), strict=False)
        above = list(itertools.takewhile(lambda names: len(set(names)) == 1, levels))
        self._targets: dict[str, tuple[Path, str]] = {}
        taken: set[str] = set()
        for source, path in zip(sources, absolute, strict=True):
            mark = hashlib.sha256(os.fsencode(f"{kind} {path}")).hexdigest()[:16]
            parent = folder.joinpath(*path.parent.parts[max(len(above), 1) :])
            stem = path.stem[:60] if len(os.fsencode(path.stem)) > 230 else path.stem
            for ending in itertools.chain([""], (f"-{mark[:6]}{n or ''}" for n in itertools.count())):
                target = parent / f"{stem}{ending}.png"
                if str(target).casefold() not in taken and (not os.path.lexists(target) or source_mark(target) == mark):
                    break
            taken.add(str(target).casefold())
            self._targets[str(source)] = target, mark

    def write(self, result: Result) -> None:
        target, mark = self._targets[result.image]
        if result.findings is None:
            target.unlink(missing_ok=True)  # an earlier run's picture would speak for an image that was not inspected
            return
        picture = (self._mask if self.kind == "mask" else self._overlay)(result, result.findings)
        notes, content = PngImagePlugin.PngInfo(), io.BytesIO()
        notes.add_text(SOURCE_KEY, mark)
        picture.save(content, "PNG", pnginfo=notes, compress_level=1)
        write_bytes(target, content.getvalue())

    def _mask(self, result: Result, findings: Findings) -> Image.Image:
        picture = Image.fromarray(class_map(result.defects[::-1], self.classes, findings.height, findings.width))
        colours = [class_colour(index) for index in range(len(self.classes))]
        picture.putpalette(np.array([(0, 0, 0), *colours], np.uint8).tobytes().ljust(768, b"\0"))
        return picture

    def _overlay(self, result: Result, findings: Findings) -> Image.Image:
        pixels = read_image(result.image)
        if findings.heat is not None and result.defects:
            pixels = draw_heat(pixels, findings.heat, OVERLAY_SIDE)
        return Image.fromarray(draw_defects(pixels, result.defects, self.classes, OVERLAY_SIDE, scores=True))
