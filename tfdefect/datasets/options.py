"""The settings that settle what a data set's own files leave open."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field


class DataOptions(Struct, frozen=True, forbid_unknown_fields=True):
    """Each field is the command-line option of the same name. An empty value means "work it out"."""

    images: str = ""
    """The folder of images, within the data set."""
    labels: str = ""
    """The file or folder of labels, within the data set."""
    format: str = ""
    clean_class: list[str] = field(default_factory=list)
    """Classes or folders that mean "no defect", besides the usual names."""
    drop: list[str] = field(default_factory=list)
    """Classes to leave out."""
    merge: dict[str, str] = field(default_factory=dict)
    """Old class name to new class name."""
    class_from_name: str = ""
    """A regular expression that finds the class in a file's name."""
    group_by: str = ""
    """A regular expression that finds the part in a file's path. All photos of a part stay in one split."""
    skip_bad: bool = False
    """Leave out the files that have blocking problems, in place of stopping."""
    line_width: Annotated[int, Meta(ge=1, le=1000)] = 5
    """The width in pixels of a labelled line or point."""
    unlabelled_clean: bool = False
    """Take images that have no label as clean."""
    keep_splits: bool = False
    """Keep the files' own splits even if the training split has no defects, as a model of good parts needs."""
    defect_class: list[str] = field(default_factory=list)
    """Classes or folders that are defects, although their names usually mean clean."""
    mask_background: Literal["", "black", "white"] = ""
    mask_255: Literal["", "defect", "ignore"] = ""
    """What 255 means in masks that also hold class numbers."""
    label_frame: Literal["", "upright", "stored"] = ""
    """Whether shapes were drawn on an image as its EXIF tag turns it, or as its pixels are stored."""


DEFAULT_OPTIONS = DataOptions()
