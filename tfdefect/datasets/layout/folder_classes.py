"""Reading a class, or "clean", from the folders above an image, at whatever depth, or else from its name."""

import re
from collections import defaultdict
from pathlib import Path

from tfdefect.datasets import names
from tfdefect.datasets.layout.file_names import classes_in_names
from tfdefect.datasets.tree import Tree


class FolderClasses:
    def __init__(self, tree: Tree, files: list[Path]) -> None:
        self.tree = tree
        chains = {tree.place(file).folders for file in files}
        children = defaultdict(set)
        for chain in chains:
            for depth, name in enumerate(chain):
                children[chain[:depth]].add(name)
        self.everywhere = set.intersection(*map(set, chains - {()} or {()})) if chains else set()
        self.clean: set[tuple[str, ...]] = set()
        for parent, rivals in children.items():
            clean = names.clean_names(rivals, tree.options)
            names.check_clean_names(clean, tree.options)
            above = [name for name in parent if name not in self.everywhere and names.hints_at_defects(name)]
            if above and not any(map(names.means_defective, rivals)):  # `crack/normal` beside `crack/severe`
                names.check_among_defects(clean, above[-1], tree.options)
            self.clean |= {(*parent, name) for name in clean}
        # A folder called `clean` that holds the whole set, and in it `good`, is no class.
        self.clean -= {
            chain[:depth]
            for chain in self.clean
            for depth in range(1, len(chain))
            if chain[depth - 1] in self.everywhere and not names.has_two_meanings(chain[-1])
        }
        self.clean_depths = {len(chain) - 1 for chain in self.clean}
        # Names that differ only in a number (kos01, kos02, 2024-05-01) are parts or batches sooner than classes.
        series = defaultdict(set)
        for name in set().union(*children.values()):
            series[re.sub(r"\d+", "", name)].add(name)
        self.numbered = {name for group in series.values() if len(group) > 1 for name in group}
        # File names speak only where the folders are silent.
        silent = not self.clean and not tree.options.class_from_name
        silent = silent and all(self._is_silent(name) for chain in chains for name in chain)
        self.in_names, self.clean_in_names = classes_in_names(files, tree.options) if silent else ({}, set())
        names.check_clean_names(self.clean_in_names, tree.options)

    def _is_silent(self, name: str) -> bool:
        return (name in self.everywhere or name in self.numbered) and not names.hints_at_defects(name)

    @property
    def clean_names(self) -> set[str]:
        return {chain[-1] for chain in self.clean} | self.clean_in_names

    def is_clean(self, file: Path) -> bool:
        chain = self.tree.place(file).folders
        if self.in_names:
            return self.in_names.get(file) in self.clean_in_names
        within = any(chain[:depth] in self.clean for depth in range(1, len(chain) + 1))
        return within and not self.defect_among_clean(file)

    def defect_among_clean(self, file: Path) -> str | None:
        """The folder that speaks of a defect, if the file lies in one such as `good/scratched`."""
        chain = self.tree.place(file).folders
        depth = max((depth for depth in range(1, len(chain) + 1) if chain[:depth] in self.clean), default=len(chain))
        return next((name for name in chain[depth:] if names.is_defect(name, self.tree.options)), None)

    def class_of(self, file: Path, loosely: bool = False) -> str | None:
        """The folder beside the clean one if that names a kind of defect, else the deepest that does.

        `loosely` also accepts a folder such as `NG`, `3`, or the only one that there is.
        """
        if loosely and self.in_names:
            return self.in_names.get(file)
        if (inner := self.defect_among_clean(file)) and (loosely or not names.means_defective(inner)):
            return inner
        chain = self.tree.place(file).folders
        telling = [name for name in chain if name not in self.everywhere and not names.means_defective(name)]
        named = [name for name in telling if name not in self.numbered]
        beside_clean = [name for depth, name in enumerate(chain) if depth in self.clean_depths and name in telling]
        choices = [name for name in beside_clean if loosely or name in named] or named
        if loosely:
            choices = choices or list(filter(names.means_defective, chain)) or telling or list(chain)
        return _without_plain_words(choices[-1]) if choices else None


def _without_plain_words(name: str) -> str:
    return re.sub(r"(?i)[\s_\-]+(images|imgs|masks)$", "", name)
