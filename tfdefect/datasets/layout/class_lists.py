"""Text files that name a data set's classes, one a line."""

import re

from tfdefect.datasets import names
from tfdefect.datasets.reading import Log, read_text
from tfdefect.datasets.tree import Tree

_CLASS_LIST = re.compile(r"(classes|classnames|labels|labelnames|labelmap|names)\.txt|.*\.(names|labels)")


def read_class_list(tree: Tree, log: Log) -> list[str]:
    """The lines of the list of classes, if there is one. Copies of it must agree."""
    found: list[str] = []
    for file in (file for suffix in (".txt", ".names", ".labels") for file in tree.files.get(suffix, [])):
        if _CLASS_LIST.fullmatch(names.class_key(file.name)):
            with log.guard(file):
                lines = [line.strip() for line in read_text(file).splitlines() if line.strip() and line[0] != "#"]
                if any("\t" in line for line in lines):  # a table of images
                    continue
                if any(old != new for old, new in zip(found, lines, strict=False)):
                    log.block("ambiguous", file, "lists other classes than another list does. Make them agree.")
                found = max(found, lines, key=len)
    return found
