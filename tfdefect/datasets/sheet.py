"""A contact sheet: a sample of each class, with the labels as they were read."""

from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from tfdefect.core import drawing, heights, images
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets.sample import Dataset, Sample

MOST_IMAGES = 48
LEAST_CELL, CELL = 160, 320
COLUMNS = 6
CAPTION = 24
GAP = 6
PAPER = (255, 255, 255)


def write_sheet(path: Path, dataset: Dataset) -> None:
    if not dataset.samples:
        raise TfdefectError(f"{path} was not written: no image could be read with its labels.")
    if path.exists():
        raise TfdefectError(f"{path} exists already. Remove it, or give the sheet another name.")
    chosen = _choose(dataset)
    width = min(max(LEAST_CELL, *(sample.width for sample in chosen)), CELL)
    scale = heights.height_range(sample.heights for sample in chosen)
    cells = [_cell(sample, dataset, width, scale) for sample in chosen]
    rows = [cells[start : start + COLUMNS] for start in range(0, len(cells), COLUMNS)]
    tops = np.cumsum([GAP, *(max(map(len, row)) + GAP for row in rows)])
    sheet = np.full((tops[-1], len(rows[0]) * (width + GAP) + GAP, 3), PAPER, np.uint8)
    for top, row in zip(tops, rows, strict=False):
        for column, cell in enumerate(row):
            sheet[top : top + len(cell), GAP + column * (width + GAP) :][:, :width] = cell
    images.write_image(path, sheet)


def _choose(dataset: Dataset) -> list[Sample]:
    """The classes and the clean images take turns, so that rare ones show."""
    by_class: dict[str, list[Sample]] = {label: [] for label in [*dataset.classes, ""]}
    for sample in sorted(dataset.samples, key=lambda sample: sample.digest):
        for label in sample.labels or [""]:
            by_class[label].append(sample)
    turns = {sample.path: sample for sample in chain.from_iterable(zip_longest(*by_class.values())) if sample}
    return sorted(islice(turns.values(), MOST_IMAGES), key=lambda sample: (not sample.defects, sample.labels))


def _cell(sample: Sample, dataset: Dataset, width: int, scale: heights.Heights | None) -> np.ndarray:
    pixels = images.read_image(sample.path)
    if scale:  # one scale for all, or each flat part would show its noise at full contrast
        pixels = (heights.to_levels(pixels, scale) >> 8).astype(np.uint8)
    picture = drawing.draw_defects(pixels, sample.defects, dataset.classes, CELL)
    text = f"{sample.split}{'' if sample.defects else ', clean'}: {sample.path.name}"
    caption = drawing.text_picture(text, 13, PAPER)[:, :width]
    cell = np.full((len(picture) + CAPTION, width, 3), PAPER, np.uint8)
    cell[: len(picture), : picture.shape[1]] = picture
    cell[len(picture) :][: len(caption), : caption.shape[1]] = caption
    return cell
