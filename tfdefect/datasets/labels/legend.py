"""What each value of a mask means, which only the whole set can tell: 255 is a defect in one, ignored in another."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import names
from tfdefect.datasets.labels.mask_values import WHITE, MaskFile
from tfdefect.datasets.labels.shapes import DEFAULT_CLASS
from tfdefect.datasets.options import DataOptions
from tfdefect.datasets.reading import Log

LARGEST_SPECK = 8
"""Pixels. In black-and-white masks, so little of another value is a slip of the brush, and no class."""
_BACKGROUND = DataOptions(clean_class=["bg", "none", "unlabeled", "void"])
_WHITES = (WHITE, "#ffffff")


def without_backdrop(
    masks: dict[Path, MaskFile], lines: list[str], options: DataOptions, log: Log
) -> dict[Path, MaskFile]:
    """Masks with no black at all, as Matplotlib and 1-based tools save them: what fills most is the background."""
    if options.mask_background or any(
        sum(layer.area for layer in mask.layers.values()) < mask.width * mask.height for mask in masks.values()
    ):
        return masks
    filling = Counter(
        value
        for mask in masks.values()
        for value, layer in mask.layers.items()
        if layer.area > 0.6 * mask.width * mask.height and value not in (*_WHITES, *_value_names(lines))
    )
    for value, count in filling.items():
        # It must surround the marks: masks of one value each may give their whole image a class.
        marked = [mask for mask in masks.values() if len(mask.layers) > 1]
        if count > 0.8 * len(masks) and marked and all(value in mask.layers for mask in marked):
            log.notes.append(f"The masks have no black, so {value}, which fills most of them, is the background.")
            return {
                file: replace(mask, layers={key: layer for key, layer in mask.layers.items() if key != value})
                for file, mask in masks.items()
            }
    return masks


def without_specks(masks: dict[Path, MaskFile], options: DataOptions, log: Log) -> dict[Path, MaskFile]:
    """Stray values beside white, where the set has no real area of any other value."""
    marked = {file: mask for file, mask in masks.items() if _area(mask, white=True) and _area(mask, white=False)}
    if options.mask_255 == "ignore" or any(
        mask.paletted or _area(mask, white=False) > min(LARGEST_SPECK, _area(mask, white=True) / 10)
        for mask in marked.values()
    ):
        return masks
    for file, mask in marked.items():
        text = f"has {_area(mask, white=False)} pixels that are neither black nor white; they count as background."
        log.warn("stray values", file, text)
        white = next(mask.layers[value] for value in _WHITES if value in mask.layers)
        masks[file] = replace(mask, layers={WHITE: white}, indexed=False)
    return masks


class Legend:
    def __init__(
        self, by_file: dict[Path, MaskFile], lines: list[str], named_classes: int, options: DataOptions, log: Log
    ) -> None:
        masks, self.names = list(by_file.values()), _value_names(lines)
        values = {value for mask in masks for value in mask.layers} - {WHITE}
        numbers = {value for value in values if isinstance(value, int)}
        among_numbers = any(mask.indexed and (WHITE in mask.layers or len(numbers) > 1) for mask in masks)
        self.white_is_ignored = options.mask_255 == "ignore" or (among_numbers and not options.mask_255)
        if not options.mask_background:
            _check_background(by_file, log)
        if self.white_is_ignored and not options.mask_255:
            _check_ignoring(by_file, is_named=bool(numbers) and numbers <= self.names.keys())
        in_one_file = max(
            (len(mask.layers) - (self.white_is_ignored and WHITE in mask.layers) for mask in masks), default=0
        )
        in_the_set = max(len(numbers), len(values - numbers))
        self.values_are_classes = in_one_file > 1 or (in_the_set > 1 and named_classes < 2)

    def label(self, value: int | str, named: str | None) -> str:
        if value in self.names:
            return self.names[value]
        if self.values_are_classes:
            return f"class_{str(value).lstrip('#')}"
        defect_names = set(self.names.values())
        return named or (defect_names.pop() if len(defect_names) == 1 else DEFAULT_CLASS)


def _area(mask: MaskFile, white: bool) -> int:
    return sum(layer.area for value, layer in mask.layers.items() if (value in _WHITES) == white)


def _check_background(masks: dict[Path, MaskFile], log: Log) -> None:
    shares = {file: _area(mask, white=True) / (mask.width * mask.height) for file, mask in masks.items() if mask.layers}
    white = [file for file, share in shares.items() if share > 0.6 and not masks[file].paletted]
    if 2 * len(white) > len(shares):
        raise TfdefectError(
            f"{len(white)} of the {len(masks)} masks are mostly white, such as {white[0]}. If their defects are drawn "
            "dark on white, add --mask-background white; if white is the defect, --mask-background black."
        )
    for file in white:
        if shares[file] > 0.9:
            log.warn("white mask", file, "is nearly all white, unlike the others. White is not read as background.")


def _check_ignoring(masks: dict[Path, MaskFile], is_named: bool) -> None:
    """Stop if 255 may well be the defect: ignoring it would make its images clean."""
    grey = {file: mask for file, mask in masks.items() if not mask.paletted}
    only_white = [file for file, mask in grey.items() if set(mask.layers) == {WHITE}]
    numbered = [file for file, mask in masks.items() if _area(mask, white=False)]
    mostly_white = [file for file, mask in grey.items() if _area(mask, white=True) > _area(mask, white=False) > 0]
    if is_named:
        doubtful = only_white if len(only_white) > len(numbered) else []
    else:
        doubtful = only_white or (mostly_white if 2 * len(mostly_white) > len(numbered) else [])
    if doubtful:
        raise TfdefectError(
            f"{(numbered or doubtful)[0]} holds class numbers, beside which 255 usually means ignore, but "
            f"{doubtful[0]} is marked mostly or only with 255. Add --mask-255 defect or --mask-255 ignore."
        )


def _value_names(lines: list[str]) -> dict[int | str, str]:
    """Names by position, where the background is 0 whether it is listed or not, and by CVAT's `name:r,g,b::`."""
    lines = [line for line in lines if line != "__ignore__"]
    if lines and not names.clean_names([lines[0].partition(":")[0]], _BACKGROUND):
        lines = ["background", *lines]
    found: dict[int | str, str] = {}
    for index, line in enumerate(lines[1:], 1):
        coloured = re.match(r"(.+?):(\d+),(\d+),(\d+)", line)
        found[index] = coloured[1] if coloured else line
        if coloured:
            found["#" + "".join(f"{int(level):02x}" for level in coloured.groups()[1:])] = coloured[1]
    return found
