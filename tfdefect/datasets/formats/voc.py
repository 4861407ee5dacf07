"""Pascal VOC: an XML file of boxes for each image. `<filename>` is often wrong, so files pair by their own names."""

from collections.abc import Iterator
from pathlib import Path

from tfdefect.datasets.formats.xml_files import parse_xml
from tfdefect.datasets.labels.shapes import LabelError, Labels
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import Entry, Log, mentions
from tfdefect.datasets.tree import Tree


def find(tree: Tree) -> list[Path]:
    files = tree.label_files(".xml")
    return files if any(mentions(file, "<annotation") for file in files) else []


def read(tree: Tree, files: list[Path], log: Log) -> Iterator[Entry]:
    return Matcher(tree, log).entries(files, _draw)


def _draw(file: Path, labels: Labels) -> None:
    root = parse_xml(file)
    if root.tag != "annotation":
        raise LabelError(f"is not a Pascal VOC file: it starts with <{root.tag}>, not <annotation>.")
    labels.upright |= root.findtext("owner/name") == "Label Studio"
    width, height = ((root.findtext(f"size/{side}") or "").strip() for side in ("width", "height"))
    labels.expect_size(width, height)
    if root.find(".//object") is None and root.find(".//bndbox") is not None:
        raise LabelError("has a <bndbox> outside any <object>.")
    for number, element in enumerate(root.iter("object"), 1):
        box = element.find("bndbox")
        corners = [None if box is None else box.findtext(edge) for edge in ("xmin", "ymin", "xmax", "ymax")]
        if not all(corners):
            raise LabelError(f"has an <object> (number {number}) without a whole <bndbox>.")
        attributes = {each.findtext("name"): each.findtext("value") for each in element.iter("attribute")}
        labels.add_box(element.findtext("name"), corners, attributes.get("rotation"))  # as CVAT writes it
