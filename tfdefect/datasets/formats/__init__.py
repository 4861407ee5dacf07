"""The label formats. Each module has `find`, which lists its label files, and `read`, which yields entries."""

from types import ModuleType

from tfdefect.datasets.formats import coco, cvat, folders, label_studio, labelme, masks, mvtec, table, voc, yolo

FORMATS: dict[str, ModuleType] = {
    "coco": coco,
    "cvat": cvat,
    "label-studio": label_studio,
    "labelme": labelme,
    "mvtec": mvtec,
    "masks": masks,
    "voc": voc,
    "yolo": yolo,
    "csv": table,
    "folders": folders,
}
"""In order of preference, the richest labels first."""
