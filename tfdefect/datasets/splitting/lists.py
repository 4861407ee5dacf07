"""Splits that text files list."""

from pathlib import Path

from tfdefect.datasets import names
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import Log
from tfdefect.datasets.sample import Split
from tfdefect.datasets.splitting.splits import ORDER
from tfdefect.datasets.tree import Tree


def listed_splits(tree: Tree, log: Log, masks: bool) -> dict[Path, Split]:
    """The splits from lists such as `ImageSets/Main/val.txt`. Of several folders of lists, the fitting one counts."""
    named = {file: split for file in tree.files.get(".txt", []) if (split := _split_of_list(file, tree))}
    if not named:
        return {}
    folder = "segmentation" if masks else "main"
    lists = [file for file in named if names.fold(file.parent.name) == folder] or list(named)
    matcher = Matcher(tree, log)
    found: dict[Path, Split] = {}
    for file in sorted(lists, key=lambda file: ORDER.index(named[file])):
        with log.guard(file):
            found |= dict.fromkeys(matcher.in_list(file), named[file])
    return found


def _split_of_list(file: Path, tree: Tree) -> Split | None:
    """`val.txt`, `val2017.txt`, `val_list.txt` or `autosplit_val.txt`, unless it is the label of `val2017.png`."""
    plain = {"list", "files", "ids", "split", "autosplit"}.issuperset(names.own_words(file.stem))
    is_label = names.fold(file.stem) in tree.by_stem or any(
        word.isdigit() and len(word) != 4 for word in names.words(file.stem)
    )
    return names.named_split(file.stem) if plain and not is_label else None
