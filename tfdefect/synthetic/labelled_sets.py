"""A made-up data set with every kind of label, for the demo, the tests and benchmarks."""

import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from PIL import Image

from tfdefect.core.defects import Defect, class_map
from tfdefect.core.errors import TfdefectError
from tfdefect.core.progress import track
from tfdefect.synthetic.surfaces import DEFECTS, SURFACES, draw_part

KINDS = ("classes", "masks", "boxes", "instances")
HELD_OUT = 0.15
"""The share of each class in `val`, and again in `test`."""
PALETTE = bytes([0, 0, 0, 230, 60, 50, 60, 180, 75, 60, 120, 240, 250, 200, 30, 200, 90, 230])


@dataclass(frozen=True)
class _Part:
    name: str
    split: str
    size: tuple[int, int]
    png: bytes
    defects: list[Defect]


def write_dataset(
    folder: Path | str,
    images: int = 160,
    size: tuple[int, int] = (128, 128),
    seed: int = 0,
    *,
    kinds: Sequence[str] = KINDS,
    defects: Sequence[str] = ("scratch", "pit", "stain"),
    defect_size: float = 26,
    clean_share: float = 0.35,
    surface: str = "brushed",
    colour: bool = False,
) -> dict[str, Path]:
    """Write the same parts once for each kind of label, and return each kind's folder.

    `size` is height and width. A defective part has one to three defects of one class. A stain is about
    `defect_size` pixels across, a pit a third of that, and a scratch or crack twice as long.
    """
    _check_names("kinds of label", kinds, KINDS)
    _check_names("defects", defects, list(DEFECTS))
    _check_names("surfaces", [surface], list(SURFACES))
    if images < 1 or min(size) < 16 or not 2 <= defect_size <= max(size) * 2 or not 0 <= clean_share <= 1:
        raise TfdefectError(
            "A data set needs an image, sides of at least 16, a defect size from 2 to twice the longer side and a "
            f"clean share from 0 to 1, but got {images} images, size {size}, {defect_size} and {clean_share}."
        )
    roots = {kind: Path(folder) / kind for kind in kinds}
    if taken := [str(root) for root in roots.values() if root.exists()]:
        raise TfdefectError(f"{taken[0]} already exists. Choose another folder, or remove it.")
    classes, parts = sorted(set(defects)), []
    plan = list(_plan(images, classes, clean_share))
    for number, position in enumerate(track(np.random.default_rng(seed).permutation(images), "Drawing", images)):
        split, label = plan[position]
        rng = np.random.default_rng([seed, number + 1])
        labels = [label] * rng.choice([1, 2, 3], p=[0.55, 0.3, 0.15]) if label else []
        pixels, drawn = draw_part(rng, size, surface, labels, defect_size, colour)
        part = _Part(f"part_{number:04}", split, size, _png(Image.fromarray(pixels.squeeze())), drawn)
        for kind, root in roots.items():
            for name, content in _part_files(kind, part, classes).items():
                _write(root / split / name, content)
        parts.append(_Part(part.name, split, size, b"", drawn))
    if "masks" in roots:
        _write(roots["masks"] / "class_names.txt", "\n".join(["_background_", *classes, ""]).encode())
    if "instances" in roots:
        for split in {part.split for part in parts}:
            coco = _coco([part for part in parts if part.split == split], classes)
            _write(roots["instances"] / split / "annotations.json", json.dumps(coco).encode())
    return roots


def _check_names(what: str, names: Sequence[str], known: Sequence[str]) -> None:
    if not names or set(names) - set(known):
        raise TfdefectError(f"The {what} are {', '.join(known)}, but got {names!r}.")


def _plan(images: int, classes: list[str], clean_share: float) -> Iterator[tuple[str, str]]:
    """Each image's split and class ("" for clean), with every class in every split where there are three of it."""
    clean = round(images * clean_share)
    counts = {label: len(range(index, images - clean, len(classes))) for index, label in enumerate(classes)}
    for label, count in {"": clean, **counts}.items():
        held = max(round(count * HELD_OUT), 1) if count >= 3 else 0
        for split in ["val", "test"] * held + ["train"] * (count - 2 * held):
            yield split, label


def _part_files(kind: str, part: _Part, classes: list[str]) -> dict[str, bytes]:
    if kind == "classes":
        return {f"{part.defects[0].label if part.defects else 'good'}/{part.name}.png": part.png}
    files = {f"images/{part.name}.png": part.png}
    if kind == "masks":
        mask = Image.fromarray(class_map(part.defects, classes, *part.size))
        mask.putpalette(PALETTE)
        files[f"masks/{part.name}.png"] = _png(mask)
    elif kind == "boxes":
        files[f"annotations/{part.name}.xml"] = tostring(_element("annotation", _voc(part)))
    return files


def _voc(part: _Part) -> list[tuple[str, Any]]:
    fields: list[tuple[str, Any]] = [
        ("filename", f"{part.name}.png"),
        ("size", [("width", part.size[1]), ("height", part.size[0])]),
    ]
    for defect in part.defects:
        corners = list(zip(("xmin", "ymin", "xmax", "ymax"), defect.box or (), strict=True))
        fields.append(("object", [("name", defect.label), ("bndbox", corners)]))
    return fields


def _element(tag: str, content: Any, parent: Element | None = None) -> Element:
    element = Element(tag) if parent is None else SubElement(parent, tag)
    if isinstance(content, list):
        for name, value in content:
            _element(name, value, element)
    else:
        element.text = str(content)
    return element


def _coco(parts: list[_Part], classes: list[str]) -> dict[str, Any]:
    from faster_coco_eval.core.mask import encode

    images = []
    annotations: list[dict[str, Any]] = []
    for number, part in enumerate(parts, 1):
        height, width = part.size
        images.append({"id": number, "file_name": f"images/{part.name}.png", "width": width, "height": height})
        for defect in part.defects:
            assert defect.mask is not None
            runs = encode(np.asfortranarray(class_map([defect], [defect.label], height, width)))
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": classes.index(defect.label) + 1,
                    "bbox": [defect.mask.x, defect.mask.y, defect.mask.width, defect.mask.height],
                    "area": defect.mask.area,
                    "iscrowd": 0,
                    "segmentation": {"size": [height, width], "counts": runs["counts"].decode()},
                }
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    return {"images": images, "annotations": annotations, "categories": categories}


def _png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
