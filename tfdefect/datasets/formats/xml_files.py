"""Parsing the XML of Pascal VOC and CVAT."""

from pathlib import Path
from xml.etree import ElementTree

from tfdefect.datasets.labels.shapes import LabelError
from tfdefect.datasets.reading import read_text


def parse_xml(file: Path) -> ElementTree.Element:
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
