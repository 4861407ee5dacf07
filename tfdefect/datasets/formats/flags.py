"""A table's columns of yes and no: one for "defective" or "ok", or one for each class."""

import re
from collections import Counter

from tfdefect.datasets import names
from tfdefect.datasets.formats.cells import Row, Rows
from tfdefect.datasets.labels.shapes import DEFAULT_CLASS, LabelError
from tfdefect.datasets.options import DataOptions

_YES = re.compile(r"(?i)1([.,]0+(e\+?0+)?)?|true|yes|[ytx]|wahr|ja|vrai|oui|是|✓")
_NO = re.compile(r"(?i)0([.,]0+(e\+?0+)?)?|false|no|[nf]|falsch|nein|faux|non|否")
_COUNTER = re.compile(r"|id|index|no|nr|row|fold|unnamed.*")
_UNLABELLED = ("unlabeled", "unlabelled")


def flag_columns(header: list[str], lines: Rows, columns: dict[str, int], options: DataOptions) -> list[int]:
    """The columns that hold yes or no. One called `defect` leaves `columns`; `label` does not say which is which."""
    flags = []
    for at, name in enumerate(header):
        values = [cells[at] for _, cells in lines if cells[at]]
        plain = sum(bool(_YES.fullmatch(value) or _NO.fullmatch(value)) for value in values)
        is_flag = plain > 0.6 * len(values)
        if at == columns.get("label") and plain == len(values) > 0 and yes_means_defective(name, options) is not None:
            del columns["label"]
        if is_flag and at not in columns.values() and not _COUNTER.fullmatch(names.class_key(name)):
            flags.append(at)
    return flags


def read_flag(cell: str, column: str, line: int) -> bool | None:
    if cell and not (_YES.fullmatch(cell) or _NO.fullmatch(cell)):
        raise LabelError(f"has {cell!r} on line {line} in the column {column!r}, which otherwise holds yes or no.")
    return bool(_YES.fullmatch(cell)) if cell else None


def yes_means_defective(column: str, options: DataOptions) -> bool | None:
    """True for `defective` or `has_defect`, False for `ok`, and None for a name that is neither."""
    name = "_".join(word for word in names.words(column) if word not in ("is", "has", "flag", "any", "present"))
    if names.clean_names([name], options) or names.clean_names([column], options):
        return False
    return True if names.means_defective(name) else None


def apply_flags(
    rows: list[Row],
    flags: list[dict[int, bool | None]],
    header: list[str],
    verdicts: dict[int, bool],
    options: DataOptions,
) -> None:
    """Give each row the classes that it ticks. A column such as `defective` says which rows are clean."""
    said = [{own[at] == means for at, means in verdicts.items() if own[at] is not None} for own in flags]
    kinds = [at for at in flags[0] if at not in verdicts]
    if len(kinds) == 1 and not verdicts and not names.is_defect(name := header[kinds[0]], options):
        raise LabelError(
            f"has the one yes-or-no column {name!r}. If yes means a defect, add --defect-class {name}; if it means "
            f"none, --clean-class {name}.",
            "no header",
        )
    ticked = [
        (row.classes or []) + [header[at] for at in kinds if own[at]] for row, own in zip(rows, flags, strict=True)
    ]
    on_clean = Counter(name for own, verdict in zip(ticked, said, strict=True) if verdict == {False} for name in own)
    on_defective = {name for own, verdict in zip(ticked, said, strict=True) if verdict == {True} for name in own}
    # What many clean rows have too, such as a product's type, is no defect. A lone contradiction is a mistake.
    others = {name for name, count in on_clean.items() if name not in on_defective or count > 1}
    others = {name for name in others if not names.is_defect(name, options)}
    for row, own, classes, verdict in zip(rows, flags, ticked, said, strict=True):
        classes = [name for name in classes if name not in others]
        if len(verdict) > 1 or (classes and verdict == {False}):
            raise LabelError(f"calls the image on line {row.line} both clean and defective.")
        if any(names.class_key(name) in _UNLABELLED for name in classes):
            row.classes = None
        elif classes or verdict:
            row.classes = classes or [DEFAULT_CLASS] * (True in verdict)
        else:
            row.classes = [] if not verdicts and all(own[at] is False for at in kinds) else None
