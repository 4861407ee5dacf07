"""Moving labels that were drawn on an image's stored pixels to where its EXIF tag turns them."""

from dataclasses import replace

from tfdefect.core.defects import Box, Mask
from tfdefect.core.images import upright
from tfdefect.datasets.labels.shapes import Labels


def turn_upright(labels: Labels, orientation: int) -> None:
    swapped = orientation in (5, 6, 7, 8)
    width, height = (labels.height, labels.width) if swapped else (labels.width, labels.height)

    def box(corners: Box) -> Box:
        left, top, right, bottom = (corners[1], corners[0], corners[3], corners[2]) if swapped else corners
        if orientation in (2, 3, 6, 7):
            left, right = width - right, width - left
        if orientation in (3, 4, 7, 8):
            top, bottom = height - bottom, height - top
        return left, top, right, bottom

    def mask(own: Mask | None) -> Mask | None:
        return own and Mask.of(upright(own.pixels, orientation), *map(int, box(own.box)[:2]))

    labels.defects = [replace(each, box=each.box and box(each.box), mask=mask(each.mask)) for each in labels.defects]
    labels.ignore = mask(labels.ignore)
