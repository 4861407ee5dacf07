"""Telling masks from photos, by their folders, their names and, where those leave doubt, their pixels."""

import os
import re
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import read_image
from tfdefect.datasets.layout import names

_WORD = f"(?:{names.MASK_WORD.pattern}|ground_truth)"
_AFFIX = re.compile(rf"[_\-. ]{_WORD}(?:[_\-]?\d{{1,2}})?(?=$| \()|^{_WORD}[_\-. ]")


def without_affix(stem: str) -> str:
    """`part7_mask2` and `gt_part7` give `part7`."""
    return _AFFIX.sub("", names.fold(stem))


def find_masks(pictures: list[Path], root: Path, images_at: Path | None, labels_at: Path | None) -> set[Path]:
    folders = defaultdict(list)
    for picture in pictures:
        folders[os.path.dirname(picture)].append(picture)
    masks: set[Path] = set()
    uses = Counter(without_affix(picture.stem) for picture in pictures)
    for folder, files in folders.items():
        in_images = images_at is not None and files[0].is_relative_to(images_at)
        parts = Path(os.path.relpath(folder or ".", images_at if images_at and in_images else root)).parts
        cues = [part for part in parts if any(map(names.is_mask_word, names.words(part)))]
        in_labels = labels_at is not None and files[0].is_relative_to(labels_at)
        # `masks` holds masks, but `solder_mask`, or even `label`, may be a class.
        plain = any(not names.own_words(cue) for cue in cues)
        paired = plain and any(uses[without_affix(file.stem)] > 1 for file in files)
        if paired or ((cues or in_labels) and _look_like_masks(files)):
            masks.update(files)
    if len(masks) == len(pictures):  # photos that are kept with their label files
        masks.clear()

    stems = {names.fold(picture.stem) for picture in pictures if picture not in masks}
    affixed = {picture: without_affix(picture.stem) for picture in pictures if _AFFIX.search(names.fold(picture.stem))}
    loose = [stem for picture, stem in affixed.items() if picture not in masks]
    if 2 * sum(stem in stems for stem in loose) >= len(loose):
        masks.update(affixed)

    twins = defaultdict(list)
    for picture in pictures:
        if picture not in masks:
            twins[os.path.splitext(picture)[0]].append(picture)
    by_suffix = defaultdict(list)
    for picture in (picture for pair in twins.values() if len(pair) == 2 for picture in pair):
        by_suffix[picture.suffix.lower()].append(picture)
    flat = [files for suffix, files in by_suffix.items() if suffix[1] != "j" and _look_like_masks(files)]
    return masks.union(*flat) if len(flat) < len(by_suffix) else masks


def _look_like_masks(files: list[Path]) -> bool:
    """A mask is flat, and mostly black or white; a photo has noise."""
    votes = []
    for file in files[:: max(1, len(files) // 3)]:
        with suppress(TfdefectError):
            pixels = read_image(file)
            votes.append((pixels[:, 1:] == pixels[:, :-1]).mean() > 0.8 and (pixels.min() == 0 or pixels.max() == 255))
    return 2 * sum(votes) > len(votes)
