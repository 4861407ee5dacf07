"""Reading a class, or "clean", from the names of the images: `OK_0012.bmp` and `NG_0013.bmp`, `7-normal.jpg`."""

import re
from collections import Counter
from pathlib import Path
from string import digits

from tfdefect.datasets import names
from tfdefect.datasets.options import DataOptions

_PLACES = (0, -1, 1, -2, 2)


def classes_in_names(photos: list[Path], options: DataOptions) -> tuple[dict[Path, str], set[str]]:
    """The class in each name, and those that are clean. It stands where some names have a word for clean."""
    tokens = [re.split(r"[_\-. ]+", photo.stem) for photo in photos]
    # Names of one form may have a field that says OK or NG, whatever the others hold.
    for field in zip(*tokens, strict=True) if len(set(map(len, tokens))) == 1 else []:
        clean = names.clean_names(set(field), options)
        if clean and (others := set(field) - clean) and all(map(names.means_defective, others)):
            found = {photo: token.strip(digits) for photo, token in zip(photos, field, strict=True)}
            return found, {token.strip(digits) for token in clean}
    phrases = {photo: _phrases(photo.stem) for photo in photos}
    for place in _PLACES:
        found = {photo: own[place] for photo, own in phrases.items() if -len(own) <= place < len(own)}
        if clean := names.clean_names(set(found.values()), options):
            # `OK_0012_NG` was judged again, unless every name has that word.
            shared = set.intersection(*map(set, phrases.values()))
            for photo in [photo for photo in found if found[photo] in clean]:
                later = (text for text in phrases[photo] if text not in shared and names.means_defective(text))
                found[photo] = next(later, found[photo])
            return found, clean
    return {}, set()


def series(photos: list[Path]) -> list[str]:
    """The beginnings of the names, if they fall into a few series as classes would: `Cr_1`, `Cr_2`, `In_1`, `In_2`."""
    counts = Counter(next(iter(_phrases(photo.stem)), "") for photo in photos)
    common = [start for start, count in counts.most_common() if count >= max(2, len(photos) / 20)]
    return common if len(common) > 1 and sum(map(counts.__getitem__, common)) > 0.9 * len(photos) else []


def _phrases(stem: str) -> list[str]:
    """The text between a name's numbers, but for words such as "img"."""
    return [text.strip(" _-.()") for text in re.split(r"\d+", stem) if names.own_words(text)]
