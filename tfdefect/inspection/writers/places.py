"""Names for the files that go with images, such that none replaces another image's or a file of the user's."""

import hashlib
import itertools
import os
from collections.abc import Callable
from pathlib import Path


def mark_of(kind: str, source: Path | str) -> str:
    """What a file records of the image that it belongs to."""
    return hashlib.sha256(os.fsencode(f"{kind} {os.path.abspath(source)}")).hexdigest()[:16]


def mirror(
    kind: str, folder: Path, sources: list[Path], suffix: str | None, is_own: Callable[[Path, Path], bool]
) -> dict[str, Path]:
    """Each image's place, in folders like its own. `is_own(file, image)` says whether a file may keep its name."""
    folder.mkdir(parents=True, exist_ok=True)
    absolute = [Path(os.path.abspath(source)) for source in sources]
    levels = zip(*(source.parent.parts for source in absolute), strict=False)
    above = list(itertools.takewhile(lambda names: len(set(names)) == 1, levels))
    targets, taken = {}, set[str]()
    for source, path in zip(sources, absolute, strict=True):
        parent, mark = folder.joinpath(*path.parent.parts[max(len(above), 1) :]), mark_of(kind, path)
        stem = path.stem[:60] if len(os.fsencode(path.stem)) > 230 else path.stem
        for ending in itertools.chain([""], (f"-{mark[:6]}{n or ''}" for n in itertools.count())):
            target, key = parent / f"{stem}{ending}{suffix or path.suffix}", str(parent / f"{stem}{ending}").casefold()
            if key not in taken and (not os.path.lexists(target) or is_own(target, path)):
                break
        taken.add(key)
        targets[str(source)] = target
    return targets
