import csv
import io
import json

import numpy as np
import pytest
from made_data import HEIGHT, WIDTH, blob, labels_of, load, photos, problems_of, write

from tfdefect.core.defects import Defect, Mask
from tfdefect.core.errors import TfdefectError

BOX = {"x": 25, "y": 25, "width": 25, "height": 25, "rotation": 0}
SIZE = {"original_width": WIDTH, "original_height": HEIGHT}


def cvat(*contents):
    images = [
        f'<image name="{at}.png" width="64" height="48" subset="default">{each}</image>'
        for at, each in enumerate(contents)
    ]
    return f"<annotations><version>1.1</version><meta/>{''.join(images)}</annotations>"


def task(name, *values, **more):
    results = [{"id": value.pop("id", at + 1), "value": value, **SIZE} for at, value in enumerate(values)]
    return {"data": {"image": f"/data/upload/1/{name}"}, "annotations": [{"result": results, **more}]}


def brush(mask):
    """A run for each stretch of the mask, and the first pixel's four values one by one."""
    values = np.repeat(mask.ravel(), 4)
    bits = f"{len(values):032b}00111" + "0010" + "0011" + "0111" + "1111" + "000011" + f"{values[0]:08b}" * 4
    for run in np.split(values[4:], np.flatnonzero(np.diff(values[4:])) + 1):
        bits += f"111{len(run) - 1:016b}{run[0]:08b}"
    return np.packbits(list(map(int, bits))).tolist()


def test_every_cvat_shape(tmp_path):
    photos(tmp_path, "images/0.png", "images/1.png")
    shapes = """<box label="pit" xtl="12" ytl="22" xbr="52" ybr="26" rotation="90.00"><attribute name="a"/></box>
        <polygon label="pit" points="10,10;60,10;60,12;10,12"/> <polyline label="scratch" points="5,30;55,30"/>
        <ellipse label="pit" cx="30" cy="24" rx="20" ry="5" rotation="90"/> <tag label="checked"/>
        <mask label="pit" rle="1, 3, 2" left="7" top="9" width="3" height="2"/>
        <box label="dent" xtl="0" ytl="0" xbr="2" ybr="2" group_id="4"/>
        <box label="dent" xtl="5" ytl="0" xbr="7" ybr="2" group_id="4"/>"""
    write(tmp_path / "annotations.xml", cvat(shapes, ""))
    marked, clean = load(tmp_path, line_width=1).samples
    box, polygon, line, ellipse, mask, group = (defect.mask for defect in marked.defects)
    assert (box.box, polygon.area, line.area, group.area, ellipse.box) == ((30, 4, 34, 44), 100, 51, 8, (25, 4, 35, 44))
    assert mask == Mask.of(np.array([[0, 1, 1], [1, 0, 0]]), 7, 9) and not clean.defects


def test_cvat_tags_are_classes_and_an_untagged_image_is_unlabelled(tmp_path):
    photos(tmp_path, "0.png", "1.png", "2.png")
    write(tmp_path / "annotations.xml", cvat('<tag label="pit"/>', '<tag label="OK"/>', ""))
    assert problems_of(tmp_path) == {("image without label", "2.png")}
    assert labels_of(load(tmp_path, skip_bad=True)) == {"0.png": ["pit"], "1.png": []}
    write(tmp_path / "annotations.xml", '<annotations><track id="0" label="pit"/></annotations>')
    with pytest.raises(TfdefectError, match="CVAT for images"):
        load(tmp_path)


@pytest.mark.parametrize("form", ["json", "min.json", "csv"])
def test_label_studios_exports_read_alike(tmp_path, form):
    photos(tmp_path, "images/my part (1).png", "images/b.png", "images/c.png")
    addresses = ["/data/upload/1/0a1b2c3d-my_part_1.png", "/data/local-files/?d=line%204/b.png", "s3://bucket/c.png"]
    tasks = [task("", BOX | {"rectanglelabels": ["pit"]}), task(""), task("") | {"annotations": []}]
    rows = [
        {"id": at, "image": address, "annotation_id": at + 1 if at < 2 else ""} for at, address in enumerate(addresses)
    ]
    rows[0]["label"] = [BOX | SIZE | {"rectanglelabels": ["pit"]}]
    table = io.StringIO()
    writer = csv.DictWriter(table, rows[0])
    writer.writeheader()
    writer.writerows([rows[0] | {"label": json.dumps(rows[0]["label"])}, *rows[1:]])
    full = [each | {"data": {"image": address}} for each, address in zip(tasks, addresses, strict=True)]
    write(tmp_path / f"project.{form}", {"json": full, "min.json": rows, "csv": table.getvalue()}[form])
    assert problems_of(tmp_path) == {("image without label", "c.png")}
    assert [each.defects for each in load(tmp_path, skip_bad=True).samples] == [(), (Defect("pit", (16, 12, 32, 24)),)]


def test_every_label_studio_region(tmp_path):
    photos(tmp_path, "a.png")
    values = [
        BOX | {"rotation": 90, "rectanglelabels": ["pit"]},
        {"points": [[25, 25], [50, 25], [50, 50], [25, 50]], "polygonlabels": ["pit"]},
        {"x": 50, "y": 50, "radiusX": 25, "radiusY": 25, "ellipselabels": ["pit"]},
        {"format": "rle", "rle": brush(blob()), "brushlabels": ["pit"]},
        {"x": 50, "y": 50, "width": 0.5, "keypointlabels": ["pit"]},
        BOX | {"id": "r"},
        BOX | {"id": "r", "labels": ["dent"]},
        BOX | {"id": "r", "choices": ["deep"]},
        {"text": ["a remark"]},
    ]
    write(tmp_path / "project.json", [task("a.png", *values)])
    turned, polygon, ellipse, stroke, point, joined = load(tmp_path, line_width=1).samples[0].defects
    assert (turned.box, polygon.mask.area, ellipse.box) == ((4, 12, 16, 28), 192, (16, 12, 48, 36))
    assert (stroke.mask, point.box, joined.label) == (Mask.of(blob()), (32, 24, 33, 25), "dent")


def test_label_studio_tasks_that_are_skipped_undecided_or_disputed(tmp_path):
    photos(tmp_path, *(f"{name}.png" for name in "abcde"))
    good, pit = (task("e.png", {"choices": [name]}) for name in ("good", "pit"))
    tasks = [task("a.png", {"choices": ["pit"]}), task("b.png", {"choices": ["good"]}), task("c.png")]
    tasks += [task("d.png", was_cancelled=True), pit | {"annotations": pit["annotations"] + good["annotations"]}]
    write(tmp_path / "project.json", tasks)
    assert problems_of(tmp_path) == {("image without label", "c.png"), ("set aside", "d.png"), ("ambiguous", "e.png")}
    assert labels_of(load(tmp_path, skip_bad=True)) == {"a.png": ["pit"], "b.png": []}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "header", ["ImageId,ClassId,EncodedPixels", "ImageId_ClassId,EncodedPixels", "imageid,class,mask"]
)
def test_a_column_of_run_lengths_gives_masks(tmp_path, seed, header):
    mask = blob(1, *np.random.default_rng(seed).integers(0, 40, 2))
    edges = np.flatnonzero(np.diff(mask.T.ravel(), prepend=0, append=0)).reshape(-1, 2)
    runs = " ".join(f"{start + 1} {stop - start}" for start, stop in edges)
    photos(tmp_path, "a.png", "b.png")
    joint = header[7]
    write(tmp_path / "train.csv", f"{header}\na.png{joint}1,\na.png{joint}2,{runs}\nb.png{joint}1,\n")
    write(tmp_path / "sample_submission.csv", f"{header}\nb.png{joint}1,1 9\n")
    dataset = load(tmp_path)
    assert dataset.kind == "masks" and [each.labels for each in dataset.samples] == [["2"], []]
    assert dataset.samples[0].defects[0].mask == Mask.of(mask)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("filename, crack, pit\na, 0, 0\nb, 1, 0\nc, 1, 1", [[], ["crack"], ["crack", "pit"]]),
        ("id;file;good;crack;pit\n0;a;x;;\n1;b;;x;\n2;c;;;x", [[], ["crack"], ["pit"]]),
        ("image,defective\na,0\nb,1\nc,1.0", [[], ["defect"], ["defect"]]),
        ("image,defect,gain\na,FALSE,3\nb,TRUE,4\nc,false,5", [[], ["defect"], []]),
        ("image,is_ok\na,yes\nb,no\nc,Yes", [[], ["defect"], []]),
        ("image,has_defect,type\na,0,none\nb,1,pit\nc,1,", [[], ["pit"], ["defect"]]),
        ("image,defective,type,verified\na,0,M8,1\nb,1,M8,1\nc,0,M8,1", [[], ["defect"], []]),
        ("image,result\na,OK\nb,NG\nc,OK", [[], ["NG"], []]),
        ('id,image,label\n1,a.png,OK\n2,b.png,"{""choices"": [""pit""]}"\n3,c.png,OK', [[], ["pit"], []]),
        ("image,scratch\na,0\nb,1\nc,0", [[], ["scratch"], []]),
        ("image,label\na,0\nb,1.0\nc,0", [["0"], ["1"], ["0"]]),
    ],
)
def test_columns_of_yes_and_no(tmp_path, text, expected):
    photos(tmp_path, "a.png", "b.png", "c.png")
    write(tmp_path / "labels.csv", text)
    assert [sample.labels for sample in load(tmp_path).samples] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,checked\na,0\nb,1\nc,1", "--defect-class checked"),
        ("image,defective\na,0\nb,1\nc,", "empty label on line 4"),
        ("image,crack,pit\na,0,0\nb,1,0\nc,?,0", r"'\?' on line 4"),
        ("image,good,crack\na,1,0\nb,1,1\nc,0,1", "line 3 both clean and defective"),
        ("image,crack,Unlabeled\na,0,0\nb,1,0\nc,0,1", "empty label on line 4"),
        ("id,annotation_id,image,label\n1,1,/data/upload/1/a.png,", "no region or choice"),
        ("image,rle\na,\nb,1 5 9\nc,", "pairs of a start and a length"),
        ("image,rle\na,\nb,3072 2\nc,", "does not fit"),
        ('image,label\na,"[""pit""]"\nb,good\nc,good', "a list in place of a class"),
    ],
)
def test_a_doubtful_table_stops(tmp_path, text, cause):
    photos(tmp_path, "a.png", "b.png", "c.png")
    write(tmp_path / "labels.csv", text)
    with pytest.raises(TfdefectError, match=cause):
        load(tmp_path)


def test_a_competitions_test_images_are_not_taken_as_clean(tmp_path):
    photos(tmp_path, "train_images/a.jpg", "train_images/b.jpg", "test_images/c.jpg")
    write(tmp_path / "train.csv", "ImageId,ClassId,EncodedPixels\na.jpg,3,5 5")
    assert labels_of(load(tmp_path, unlabelled_clean=True)) == {"train_images/a.jpg": ["3"], "train_images/b.jpg": []}
