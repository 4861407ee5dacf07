"""Telling masks from photos, by their folders, their names and, where those leave doubt, their pixels."""

import os
import re
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import read_image
from tfdefect.datasets import names

_WORD = f"(?:{names.MASK_WORD.pattern}|ground_truth)"
_AFFIX = re.compile(rf"[_\-. ]{_WORD}(?:[_\-]?\d{{1,2}})?(?=$| \()|^{_WORD}[_\-. ]")
_INNER = re.compile(rf"[_\-. ]{_WORD}[_\-. ]?\w")
_MOST_FOLDERS = 30


def without_affix(stem: str) -> str:
    """`part7_mask2` and `gt_part7` give `part7`."""
    return _AFFIX.sub("", names.fold(stem))


def shares_name(mask: Path, photo: Path) -> bool:
    """Whether a photo has the mask's numbers and all its other words: `sheet_GT_1` is the mask of `sheet_D_1`."""
    own = {word for word in names.own_words(mask.stem) if not word.isdecimal()}
    numbers = names.numbers(mask.stem)
    return bool(own or numbers) and numbers == names.numbers(photo.stem) and own <= set(names.words(photo.stem))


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
        misspelt = any(map(names.resembles_mask_word, parts))
        if paired or ((cues or misspelt or in_labels) and _look_like_masks(files)):
            masks.update(files)
        elif (named := list(filter(_has_inner_mask_word, files))) and _look_like_masks(named):
            masks.update(named)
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


def unnamed_masks(photos: list[Path]) -> Path | None:
    """A folder that no name marks as masks, but whose pictures are two-tone and share their names with real photos."""
    folders, numbered = defaultdict(list), defaultdict(list)
    for photo in photos:
        folders[photo.parent].append(photo)
        numbered[names.numbers(photo.stem) or names.fold(photo.stem)].append(photo)
    for folder, files in list(folders.items())[:_MOST_FOLDERS]:
        others = [
            each
            for each in numbered[names.numbers(files[0].stem) or names.fold(files[0].stem)]
            if each.parent != folder
        ]
        if others and _look_like_masks(files[:1]) and _look_like_masks(files, 0.95) and not _look_like_masks(others):
            return folder
    return None


def _has_inner_mask_word(file: Path) -> bool:
    return _INNER.search(names.fold(file.stem)) is not None


def _look_like_masks(files: list[Path], flat: float = 0.8) -> bool:
    """A mask is flat, and mostly black or white; a photo has noise."""
    votes = []
    for file in files[:: max(1, len(files) // 3)]:
        with suppress(TfdefectError):
            pixels = read_image(file)
            votes.append((pixels[:, 1:] == pixels[:, :-1]).mean() > flat and (pixels.min() == 0 or pixels.max() == 255))
    return 2 * sum(votes) > len(votes)
