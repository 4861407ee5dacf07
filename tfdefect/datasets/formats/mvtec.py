"""MVTec AD: masks in `ground_truth/CLASS` for the images in `test/CLASS`, and only good parts in `train`."""

from pathlib import Path

from tfdefect.datasets import names
from tfdefect.datasets.formats.masks import read
from tfdefect.datasets.tree import Tree

__all__ = ["find", "read"]


def find(tree: Tree) -> list[Path]:
    folders = {mask.parent.parent for mask in tree.masks}
    fits = all(
        names.class_key(folder.name) == "groundtruth" and (folder.parent / "test").is_dir() for folder in folders
    )
    return tree.masks if fits else []
