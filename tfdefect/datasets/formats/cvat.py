"""CVAT for images: one XML file with every image's boxes, outlines, masks and tags."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from tfdefect.core.defects import Mask, union
from tfdefect.datasets import names
from tfdefect.datasets.formats.xml_files import parse_xml
from tfdefect.datasets.labels import run_lengths
from tfdefect.datasets.labels.shapes import LabelError, Labels, ellipse, turned_corners
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import Entry, Log, mentions
from tfdefect.datasets.tree import Tree


def find(tree: Tree) -> list[Path]:
    files = [file for file in tree.label_files(".xml") if names.fold(file.stem) not in tree.by_stem]
    return [file for file in files if mentions(file, "<annotations") and not mentions(file, "<bndbox")]


def read(tree: Tree, files: list[Path], log: Log) -> Iterator[Entry]:
    return Matcher(tree, log).listed_once(files, _read_file)


def _read_file(file: Path, matcher: Matcher) -> Iterator[Entry]:
    root = parse_xml(file)
    if root.find("track") is not None or root.find("image") is None:
        raise LabelError("lists no images, or has the tracks of a video. Export it as CVAT for images.")
    # Where images are only tagged, one without a tag has not been looked at.
    needs_tag = {element.tag for element in root.iterfind("image/*")} == {"tag"}
    for image in root.iterfind("image"):
        with matcher.log.guard(file):
            split = names.named_split(image.get("subset", "")) or names.named_split(file.stem)
            photo = matcher.listed(file, image.attrib["name"], split)
            if photo and (len(image) or not needs_tag):
                yield Entry(photo, file, partial(_draw, image), split)


def _draw(image: Element, labels: Labels) -> None:
    labels.expect_size(image.get("width"), image.get("height"))
    instances = defaultdict(list)
    for number, shape in enumerate(image):
        if shape.tag != "tag" and shape.get("outside") != "1":
            instances[shape.attrib["label"], int(shape.get("group_id") or 0) or -1 - number].append(shape)
    for (label, _), shapes in instances.items():
        if len(shapes) == 1 and shapes[0].tag == "box":
            labels.add_box(label, _numbers(shapes[0], "xtl", "ytl", "xbr", "ybr"), shapes[0].get("rotation"))
        else:
            labels.add(label, mask=union([_mask(shape, labels) for shape in shapes]))
    labels.tags = [tag.attrib["label"] for tag in image.iterfind("tag")]


def _numbers(shape: Element, *keys: str) -> list[float]:
    return [float(shape.attrib[key]) for key in keys]


def _mask(shape: Element, labels: Labels) -> Mask:
    degrees = float(shape.get("rotation") or 0)
    points = [list(map(float, point.split(","))) for point in shape.get("points", "").split(";") if point.strip()]
    match shape.tag:
        case "polygon":
            return labels.covered(points)
        case "polyline":
            return labels.line(points)
        case "points":
            return union([labels.line([point]) for point in points])
        case "box":
            return labels.covered(turned_corners(_numbers(shape, "xtl", "ytl", "xbr", "ybr"), degrees))
        case "ellipse":
            return labels.covered(ellipse(_numbers(shape, "cx", "cy"), _numbers(shape, "rx", "ry"), degrees))
        case "mask":
            left, top, width, height = map(int, _numbers(shape, "left", "top", "width", "height"))
            if width > labels.width + 2 or height > labels.height + 2:
                raise LabelError("has a mask that is larger than the image.", "size mismatch")
            counts = list(map(int, shape.attrib["rle"].split(",")))
            return labels.patch(run_lengths.alternating(counts, height, width), left, top)
        case other:
            raise LabelError(f"has a <{other}>, which does not outline a defect.")
