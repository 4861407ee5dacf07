"""A CSV file with a row for each image, or for each of its classes, boxes or masks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tfdefect.core.defects import Mask, union
from tfdefect.datasets import names
from tfdefect.datasets.formats.columns import EDGES, Row, read_table
from tfdefect.datasets.labels import run_lengths
from tfdefect.datasets.labels.shapes import LabelError, Labels, regions
from tfdefect.datasets.layout.pairing import Matcher
from tfdefect.datasets.reading import Entry, Log, mentions
from tfdefect.datasets.sample import Split
from tfdefect.datasets.tree import Tree


def find(tree: Tree) -> list[Path]:
    """The tables of labels. The output of `predict` is none, nor are camera settings kept beside class folders."""
    files = tree.label_files(".csv", ".tsv")
    if tree.labels_at in files:
        return files
    files = [
        file for file in files if not mentions(file, "verdict", "score") and "submission" not in names.words(file.stem)
    ]
    has_classes = len({tree.place(photo).context for photo in tree.photos}) > 1
    return [file for file in files if _has_labels(file, tree, has_classes)] or ([] if has_classes else files)


def _has_labels(file: Path, tree: Tree, has_classes: bool) -> bool:
    log = Log()
    with log.guard(file):
        return read_table(file, tree.options).is_plain or not has_classes or "classes" in names.words(file.stem)
    return log.problems[0].kind != "no header"


def read(tree: Tree, files: list[Path], log: Log) -> Iterator[Entry]:
    matcher = Matcher(tree, log)
    rows: dict[Path, list[Row]] = defaultdict(list)
    homes: dict[Path, tuple[Path, Split | None]] = {}
    in_shares = set()
    for file in files:
        with log.guard(file):
            table = read_table(file, tree.options)
            if _has_shares(table.rows):
                in_shares.add(file)
            if table.unused:
                log.notes.append(f"Columns of {file.name} that are not used: {', '.join(table.unused)}.")
            for row in table.rows:
                with log.guard(file):
                    split, written = _split(row) or names.named_split(file.stem), row.cells["image"]
                    photo = matcher.by_written_path(file, written, split)
                    if photo is None:
                        log.warn("label without image", file, f"lists {written!r} on line {row.line}: no such image.")
                    elif homes.setdefault(photo, (file, split)) != (file, split):
                        text = f"is listed again, in another split or file, on line {row.line} of {file}. See --labels."
                        log.block("ambiguous", photo, text)
                    elif row.classes is not None or tree.options.unlabelled_clean:
                        rows[photo].append(row)
                    else:
                        text = f"has an empty label on line {row.line} of {file}. If it is clean, say so there."
                        log.block("image without label", photo, text)
    for photo, own in rows.items():
        file, split = homes[photo]
        yield Entry(photo, file, partial(_draw, own, file in in_shares), split, masks="runs" in own[0].cells)


def _has_shares(rows: list[Row]) -> bool:
    """Whether boxes are given in shares of the image, as in Open Images' and AutoML's tables."""
    edges = [row.cells[edge] for row in rows for edge in EDGES if row.cells.get(edge)]
    return bool(edges) and all(re.fullmatch(r"-?0?[.,]\d+|0|1([.,]0\d*)?|[\d.]+[eE]-\d+", edge) for edge in edges)


def _split(row: Row) -> Split | None:
    written = row.cells.get("split", "")
    if written and names.named_split(written) is None:
        raise LabelError(f"has the split {written!r} on line {row.line}. Use train, val or test.")
    return names.named_split(written)


def _draw(rows: list[Row], in_shares: bool, labels: Labels) -> None:
    units = (labels.width, labels.height) * 2 if in_shares else (1,) * 4
    layers = defaultdict(list)
    for row in rows:
        is_box = any(row.cells.get(edge) for edge in EDGES)
        for label in [""] if is_box and row.classes is None else row.classes or []:
            if "runs" in row.cells:
                layers[label].append(Mask.of(run_lengths.started(row.cells["runs"], labels.height, labels.width)))
            elif is_box:
                edges = [float(row.cells[edge].replace(",", ".")) for edge in EDGES]
                labels.add_box(label, [edge * unit for edge, unit in zip(edges, units, strict=True)])
            elif all(defect.label != label for defect in labels.defects):
                labels.add(label)
    for label, masks in layers.items():
        for region in regions(union(masks)):
            labels.add(label, mask=region)
