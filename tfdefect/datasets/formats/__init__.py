"""The label formats. Each module has `find`, which lists its label files, and `read`, which yields entries."""

from types import ModuleType

from tfdefect.datasets.formats import coco, folders, labelme, masks, mvtec, table, voc, yolo

FORMATS: dict[str, ModuleType] = {
    "coco": coco,
    "labelme": labelme,
    "mvtec": mvtec,
    "masks": masks,
    "voc": voc,
    "yolo": yolo,
    "csv": table,
    "folders": folders,
}
"""In order of preference, the richest labels first."""
