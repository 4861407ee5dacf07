"""Pascal VOC: an XML file of boxes for each image. `<filename>` is often wrong, so files pair by their own names."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from tfdefect.datasets.labels.shapes import LabelError, Labels
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import Entry, Log, mentions, read_text
from tfdefect.datasets.tree import Tree


def find(tree: Tree) -> list[Path]:
    files = tree.label_files(".xml")
    return files if any(mentions(file, "<annotation") for file in files) else []


def read(tree: Tree, files: list[Path], log: Log) -> Iterator[Entry]:
    return Matcher(tree, log).entries(files, _draw)


def _parse(file: Path) -> ElementTree.Element:
    try:
        text = read_text(file)
    except UnicodeDecodeError:  # LabelImg on a Chinese Windows writes GBK and does not declare it
        text = file.read_text("gb18030")
    if "<!ENTITY" in text:
        raise LabelError("declares XML entities, which are refused because they can expand without limit.")
    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise LabelError(f"is not well-formed XML: {error}.") from error


def _draw(file: Path, labels: Labels) -> None:
    root = _parse(file)
    if root.tag != "annotation":
        raise LabelError(f"is not a Pascal VOC file: it starts with <{root.tag}>, not <annotation>.")
    labels.expect_size(*((root.findtext(f"size/{side}") or "").strip() for side in ("width", "height")))
    for number, element in enumerate(root.iter("object"), 1):
        box = element.find("bndbox")
        corners = [None if box is None else box.findtext(edge) for edge in ("xmin", "ymin", "xmax", "ymax")]
        if not all(corners):
            raise LabelError(f"has an <object> (number {number}) without a whole <bndbox>.")
        labels.add_box(element.findtext("name"), corners)
