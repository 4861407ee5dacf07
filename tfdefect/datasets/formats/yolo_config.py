"""YOLO's YAML file: the class names, the key points, and the folders or lists of each split."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from tfdefect.datasets import names
from tfdefect.datasets.labels.shapes import LabelError
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import mentions, read_text
from tfdefect.datasets.sample import Split


@dataclass
class Config:
    classes: dict[int, str] = field(default_factory=dict)
    key_numbers: int = 0
    """How many numbers of key points follow each box."""
    places: dict[Path, set[Split]] = field(default_factory=lambda: defaultdict(set))
    """Folders, listed images and the lists themselves."""

    def split_of(self, photo: Path) -> Split | None:
        """That of the nearest place, unless it serves several."""
        splits = next((self.places[place] for place in (photo, *photo.parents) if place in self.places), set())
        return next(iter(splits)) if len(splits) == 1 else None


def read_config(matcher: Matcher) -> Config:
    import yaml

    tree, config = matcher.tree, Config()
    files = tree.label_files(".yaml", ".yml") or tree.files.get(".yaml", []) + tree.files.get(".yml", [])
    for file in [file for file in files if mentions(file, "names")][:1]:
        with matcher.log.guard(file):
            try:
                record = yaml.load(read_text(file), yaml.BaseLoader)  # all text, so that a class called `no` stays one
            except yaml.YAMLError as error:
                raise LabelError(f"is not valid YAML: {' '.join(str(error).split())}.") from error
            listed = record["names"]
            pairs = list(listed.items() if isinstance(listed, dict) else enumerate(listed))
            if isinstance(listed, str) or not all(isinstance(name, str) for _, name in pairs):
                raise LabelError("should have a list of class names under `names`.")
            config.classes = {int(key): name for key, name in pairs}
            count, numbers = map(int, record.get("kpt_shape") or (0, 0))
            config.key_numbers = count * numbers
            for key in record.keys() & names.SPLITS.keys():
                for written in record[key] if isinstance(record[key], list) else [record[key]]:
                    if isinstance(written, str) and written and (place := _locate(written, file, matcher)):
                        listed = matcher.in_list(place) if place.is_file() else []
                        for each in place, *listed:
                            config.places[each].add(names.SPLITS[key])
    return config


def _locate(written: str, file: Path, matcher: Matcher) -> Path | None:
    """`path`, `../` and absolute paths seldom survive a copy, so take the longest ending that exists here."""
    parts = [part for part in PurePosixPath(written.replace("\\", "/")).parts if part not in ("/", "..")]
    for start in range(len(parts) or 1):
        if start and parts[start - 1].casefold() in names.SPLITS:  # an absent `valid/images` is not `images`
            break
        for base in file.parent, matcher.tree.root:
            if (place := base.joinpath(*parts[start:])).exists():
                return Path(os.path.normpath(place))
    return None
