"""Label Studio's regions. Their places are in per cent of the image as a browser shows it."""

from typing import Any

import numpy as np

from tfdefect.datasets.labels import run_lengths
from tfdefect.datasets.labels.shapes import LabelError, Labels, ellipse

Region = dict[str, Any]
"""A result's `value`, with the size of the image beside it."""
_PLACES = ("x", "y", "width", "height", "rotation", "radiusX", "radiusY", "points", "rle", "vertices", "imageDataURL")


def place_of(region: Region) -> list[Any]:
    """Empty for a choice about the whole image."""
    return [region[key] for key in _PLACES if key in region]


def classes_of(region: Region) -> list[str]:
    """A choice names a region's class only if it has no label."""
    named = [name for key, value in region.items() if key.endswith("labels") for name in value]
    return named or [*region.get("choices", []), *(path[-1] for path in region.get("taxonomy", []))]


def draw(regions: list[Region], labels: Labels) -> None:
    placed = [region for region in regions if place_of(region)]
    for region in placed:
        # Where a project has separate controls for shapes and labels, each region is listed with and without its label.
        if classes_of(region) or not any(classes_of(each) and place_of(each) == place_of(region) for each in placed):
            for label in classes_of(region) or ["defect"]:
                _add(label, region, labels)
    labels.tags = [label for region in regions if not place_of(region) for label in classes_of(region)]


def _add(label: str, region: Region, labels: Labels) -> None:
    width, height = float(region.get("original_width") or 0), float(region.get("original_height") or 0)
    # Per cent hold for a resized image too.
    if "rle" in region or abs(width * labels.height - height * labels.width) > 0.01 * width * labels.height:
        labels.expect_size(width, height)
    scale, degrees = np.array([labels.width, labels.height]) / 100, float(region.get("rotation") or 0)

    def pixels(*keys: str) -> np.ndarray:
        return np.array([region[key] for key in keys], float) * scale

    if "rle" in region:
        stroke = run_lengths.brushed(region["rle"], labels.height, labels.width)
        labels.add(label, mask=labels.patch(stroke, 0, 0))
    elif "points" in region:
        labels.add(label, mask=labels.covered(np.array(region["points"], float) * scale))
    elif "radiusX" in region:
        labels.add(label, mask=labels.covered(ellipse(pixels("x", "y"), pixels("radiusX", "radiusY"), degrees)))
    elif "height" in region:
        corner = pixels("x", "y")
        labels.add_box(label, [*corner, *(corner + pixels("width", "height"))], degrees, about=corner)
    elif "x" in region:
        labels.add(label, mask=labels.line([pixels("x", "y")]))
    else:
        raise LabelError("has a kind of region that cannot be read. Use rectangles, polygons, ellipses or the brush.")
