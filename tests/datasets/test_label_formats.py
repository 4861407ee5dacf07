import base64

import cv2
import numpy as np
import pytest
from made_data import HEIGHT, WIDTH, blob, labels_of, load, photos, problems_of, save, texture, voc, write
from PIL import Image
from pycocotools import mask as coco_masks

from tfdefect.core.defects import Defect, Mask
from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import read_image


def coco(*annotations, name="a.png", categories=((1, "pit"),)):
    return {
        "images": [{"id": 0, "file_name": name, "width": WIDTH, "height": HEIGHT}],
        "categories": [{"id": number, "name": label} for number, label in categories],
        "annotations": [{"image_id": 0, "category_id": 1, **annotation} for annotation in annotations],
    }


def shape(kind, *points, label="pit", **more):
    return {"label": label, "shape_type": kind, "points": points, **more}


def defects_of(path, **options):
    return load(path, **options).samples[0].defects


@pytest.mark.parametrize("seed", range(4))
def test_a_box_reads_alike_in_every_format(tmp_path, seed):
    x, y, width, height = (np.random.default_rng(seed).uniform(1, 23, 4).round(2)).tolist()
    fractions = np.array([x + width / 2, y + height / 2, width, height]) / ([WIDTH, HEIGHT] * 2)
    files = {
        "voc/a.xml": voc(("pit", x, y, x + width, y + height), size=(0, 0)),
        "yolo/a.txt": "0 " + " ".join(map(str, fractions)),
        "coco/labels.json": coco({"bbox": [x, y, width, height], "segmentation": []}),
        "labelme/a.json": {"shapes": [shape("rectangle", [x + width, y], [x, y + height])]},
        "csv/boxes.csv": f"filename,class,xmin,ymin,xmax,ymax\na.png,pit,{x},{y},{x + width},{y + height}",
    }
    write(tmp_path / "yolo/classes.txt", "pit\n")
    for name, content in files.items():
        folder = write(tmp_path / name, content).parent
        photos(folder, "a.png")
        dataset = load(folder)
        assert (dataset.format, dataset.kind, dataset.classes) == (folder.name, "boxes", ["pit"])
        assert dataset.samples[0].defects[0].box == pytest.approx((x, y, x + width, y + height))


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
@pytest.mark.parametrize("seed", range(6))
def test_outlines_read_alike_in_every_format(tmp_path, seed):
    points = np.random.default_rng(seed).uniform(0, [WIDTH - 1, HEIGHT - 1], (5, 2))
    solid = coco_masks.decode(coco_masks.frPyObjects([points.ravel().tolist()], HEIGHT, WIDTH))[..., 0]
    with_outline = cv2.fillPoly(blob(0), [points.round().astype(np.int32)], 1)
    packed = coco_masks.encode(np.asfortranarray(solid))["counts"].decode()
    counts = np.diff(np.flatnonzero(np.diff(solid.T.ravel(), prepend=0, append=9)), prepend=0).tolist()
    files = {
        "yolo/a.txt": "0 " + " ".join(map(str, (points / [WIDTH, HEIGHT]).ravel())),
        "labelme/a.json": {"shapes": [shape("polygon", *points.tolist())]},
        "polygon/x.json": coco({"segmentation": [points.ravel().tolist()]}),
        "packed/x.json": coco({"segmentation": {"size": [HEIGHT, WIDTH], "counts": packed}, "iscrowd": 1}),
        "counts/x.json": coco({"segmentation": {"size": [HEIGHT, WIDTH], "counts": counts}, "iscrowd": 1}),
    }
    for name, content in files.items():
        folder = write(tmp_path / name, content).parent
        photos(folder, "a.png")
        expected = with_outline if folder.name == "labelme" else solid
        assert [defect.mask for defect in defects_of(folder)] == [Mask.of(expected)], name


@pytest.mark.parametrize(
    ("head", "encoding"),
    [("", "utf-8-sig"), ("", "gbk"), ('<?xml version="1.0" encoding="GBK"?>', "gbk"), ("", "utf-16")],
)
def test_voc_in_any_encoding(tmp_path, head, encoding):
    photos(tmp_path, "1/照片.JPG")
    write(tmp_path / "lable/照片.xml", head + voc(("划痕", 1, 2, 30, 40)), encoding)
    assert load(tmp_path).classes == ["划痕"]


def test_every_problem_is_listed_at_once(tmp_path):
    entities = '<!DOCTYPE a [<!ENTITY a "aaaaaaaa"><!ENTITY b "&a;&a;&a;&a;">]>'
    files = {
        "malformed": voc().replace("</size>", "</sise>"),
        "entities": entities + voc(("&b;", 1, 1, 5, 5)),
        "resized": voc(size=(640, 480)),
        "outside": voc(("pit", 100, 100, 120, 120)),
        "partly": voc(("pit", 50, 5, 90, 9)),
        "word": voc(("pit", "left", 5, 9, 9)),
        "unreadable": voc(),
        "empty": voc(),
    }
    for name, content in files.items():
        photos(tmp_path, f"{name}.png")
        write(tmp_path / f"{name}.xml", content)
    write(tmp_path / "unreadable.png", "not an image")
    with pytest.raises(TfdefectError) as error:
        load(tmp_path)
    assert {name for name in files if f"{name}." in str(error.value)} == set(files) - {"partly", "empty"}
    assert "line 3" in str(error.value)
    empty, partly = load(tmp_path, skip_bad=True).samples
    assert not empty.defects and partly.defects[0].box == (50, 5, WIDTH, 9)


def test_labels_are_checked_against_the_upright_image(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    save(tmp_path / "a.jpg", texture(0), exif=exif)
    write(tmp_path / "a.xml", voc(("pit", 1, 1, 9, 60), size=(HEIGHT, WIDTH)))
    assert load(tmp_path).samples[0].height == WIDTH
    write(tmp_path / "a.xml", voc(("pit", 1, 2, 9, 12)))
    with pytest.raises(TfdefectError, match=r"EXIF.*--label-frame upright"):
        load(tmp_path)
    assert defects_of(tmp_path, label_frame="upright")[0].box == (1, 2, 9, 12)
    assert defects_of(tmp_path, label_frame="stored")[0].box == (36, 1, 46, 9)
    write(
        tmp_path / "result.json",
        coco({"bbox": [1, 50, 8, 10]}, name="a.jpg") | {"info": {"contributor": "Label Studio"}},
    )
    assert defects_of(tmp_path)[0].box == (1, 50, 9, 60)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_on_the_stored_pixels_follow_them(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    marked = blob(255, 3, 5) | blob(255, 10, 14)
    save(tmp_path / "images/a.png", marked // 2 + texture(0) // 2, exif=exif)
    save(tmp_path / "masks/a.png", marked)
    sample = load(tmp_path, label_frame="stored").samples[0]
    assert sample.defects[0].mask == Mask.of(read_image(sample.path)[..., 0] > 127)


def test_cvats_rotation_turns_a_box_about_its_centre(tmp_path):
    photos(tmp_path, "coco/a.png", "voc/a.png", "mixed/a.png")
    turned = {"bbox": [12, 22, 40, 4], "segmentation": [], "attributes": {"rotation": 90.0}}
    write(tmp_path / "coco/x.json", coco(turned))
    attribute = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes></object>"
    write(tmp_path / "voc/a.xml", voc(("pit", 12, 22, 52, 26)).replace("</object>", attribute))
    for folder in "coco", "voc":
        assert defects_of(tmp_path / folder) == (Defect("pit", (30, 4, 34, 44)),)
    write(
        tmp_path / "mixed/x.json",
        coco(turned | {"attributes": {"rotation": 40}}, {"segmentation": [[1, 1, 9, 1, 9, 9]]}),
    )
    mask = defects_of(tmp_path / "mixed")[0].mask
    assert mask.area == pytest.approx(160, rel=0.1) and mask.pixels[2, 2] and not mask.pixels[2, -3]


def test_a_thin_polygon_is_neither_fattened_nor_lost(tmp_path):
    photos(tmp_path, "a.png")
    thin, flat = [10, 10, 60, 10, 60, 12, 10, 12], [10, 30, 60, 30, 60, 30.1, 10, 30.1]
    write(tmp_path / "x.json", coco({"segmentation": [thin]}, {"segmentation": [flat]}))
    assert [defect.mask.area for defect in defects_of(tmp_path)] == [100, 51]


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize(("shape", "points"), [("[2, 2]", ".65 .65 .85 .85"), ("[2, 3]", ".65 .65 2 0 0 0")])
def test_yolo_key_points_are_no_polygon(tmp_path, stated, shape, points):
    write(tmp_path / "data.yaml", "names: [pit]\n" + f"kpt_shape: {shape}" * stated)
    for name in "abc":
        photos(tmp_path, f"images/{name}.png")
        write(tmp_path / f"labels/{name}.txt", f"0 .75 .75 .25 .25 {points}")
    assert defects_of(tmp_path) == (Defect("pit", (40, 30, 56, 42)),)


def test_thin_boxes_are_kept(tmp_path):
    save(tmp_path / "a.png", texture(0, 2100, 30))
    write(tmp_path / "a.xml", voc(("scratch", 4, 50, 6, 2050), ("scratch", 9, 5, 9, 80), size=(30, 2100)))
    assert [defect.box for defect in defects_of(tmp_path)] == [(4, 50, 6, 2050), (9, 5, 10, 80)]


def test_yolo_with_its_yaml(tmp_path):
    photos(tmp_path, "fit/images/a.jpg", "held/images/a.jpg")
    write(tmp_path / "fit/labels/a.txt", "1 .5 .5 .2 .2\r\n\r\n")
    write(tmp_path / "held/labels/a.txt", "")
    config = write(tmp_path / "data.yaml", "train: ../fit/images\nval: ../held/images\nnames:\n  0: pit\n  1: 7\n")
    for path in tmp_path, config:
        assert [(s.split, s.labels) for s in load(path).samples] == [("train", ["7"]), ("val", [])]
    for line in "2 .5 .5 .2 .2", "0 20 20 5 5", "0 .5 .5 .2", "pit .5 .5 .2 .2":
        write(tmp_path / "held/labels/a.txt", line)
        with pytest.raises(TfdefectError, match=r"a\.txt.*line 1"):
            load(tmp_path)


def test_coco_ids_are_mapped_and_its_file_names_the_split(tmp_path):
    photos(tmp_path, "images/a.png", "images/b.png")
    categories = [(0, "parent"), (7, "pit"), (3, "dent")]
    boxes = [{"bbox": [1, 1, 5, 5], "category_id": number} for number in (3, 7)]
    file = write(tmp_path / "annotations/train.json", coco(*boxes, name="..\\images\\a.png", categories=categories))
    write(tmp_path / "annotations/instances_val2017.json", coco(name="C:\\photos\\b.png"))
    assert [(s.split, s.labels) for s in load(tmp_path).samples] == [("train", ["dent", "pit"]), ("val", [])]
    assert list(labels_of(load(file))) == ["images/a.png"]


@pytest.mark.parametrize(
    "annotation",
    [
        {"bbox": [1, 1, 5, 5], "category_id": 9},
        {"bbox": [1, 1, float("nan"), 5]},
        {"segmentation": {"size": [HEIGHT, WIDTH], "counts": [5, 10**12]}},
        {"segmentation": [[1, 1, 1e30, 4, 5, 5]]},
        {"bbox": [1, 1, 5, 5], "image_id": 8},
        {},
    ],
)
def test_bad_coco_annotations_block(tmp_path, annotation):
    photos(tmp_path, "a.png")
    write(tmp_path / "x.json", coco(annotation))
    with pytest.raises(TfdefectError, match=r"x\.json"):
        load(tmp_path)


def test_paths_that_leave_the_data_set_are_refused(tmp_path):
    photos(tmp_path, "secret.png", "set/a.png")
    for written in "../secret.png", str(tmp_path / "secret.png"):
        for name, content in [("x.json", coco(name=written)), ("x.csv", f"image,label\n{written},pit")]:
            with pytest.raises(TfdefectError, match="outside the data set"):
                load(write(tmp_path / "set" / name, content))


def test_every_labelme_shape(tmp_path):
    patch = base64.b64encode(cv2.imencode(".png", np.ones((3, 4), np.uint8))[1]).decode()
    shapes = [
        shape("rectangle", [2, 2], [12, 7]),
        shape("circle", [30, 30], [36, 38]),
        shape("linestrip", [5, 20], [30, 20], [55, 20]),
        shape("point", [50, 40]),
        shape("mask", [40, 3], [43, 5], mask=patch),
        shape("rectangle", [1, 40], [3, 42], group_id=0),
        shape("rectangle", [7, 40], [9, 42], group_id=0),
        shape("rectangle", [0, 0], [2, 2], label="__ignore__"),
    ]
    photos(tmp_path, "images/a.png")
    write(tmp_path / "json/other.json", {"imagePath": "..\\images\\a.png", "shapes": shapes})
    sample = load(tmp_path).samples[0]
    rectangle, circle, line, point, mask, group = (defect.mask for defect in sample.defects)
    assert (rectangle.area, mask.box, group.area, sample.ignore.area) == (50, (40, 3, 44, 6), 8, 4)
    assert circle.area == pytest.approx(314, rel=0.02) and point.area > 15
    assert line == Mask.of(cv2.line(blob(0), (5, 20), (55, 20), 1, 5))
    assert defects_of(tmp_path, line_width=1)[2].mask.area == 51


def test_labelme_images_with_no_flag_ticked_are_unlabelled(tmp_path):
    for name, ticked in {"a": "pit", "b": "good", "c": "__ignore__", "d": ""}.items():
        photos(tmp_path, f"{name}.png")
        flags = {flag: flag == ticked for flag in ("__ignore__", "pit", "good")}
        write(tmp_path / f"{name}.json", {"shapes": [], "flags": flags})
    assert problems_of(tmp_path) == {("set aside", "c.png"), ("image without label", "d.json")}
    assert labels_of(load(tmp_path, unlabelled_clean=True)) == {"a.png": ["pit"], "b.png": [], "d.png": []}


def test_labelme_files_may_hold_their_images(tmp_path):
    for seed, shapes in enumerate([[shape("rectangle", [2, 2], [12, 7])], [], []]):
        held = base64.b64encode(cv2.imencode(".png", texture(seed))[1]).decode()
        record = {"shapes": shapes, "flags": {"blurred": False}, "imagePath": f"..\\{seed}.png", "imageData": held}
        write(tmp_path / f"{seed}.json", record)
    save(tmp_path / "2.png", texture(2))
    dataset = load(tmp_path)
    assert labels_of(dataset) == {"0.json": ["pit"], "1.json": [], "2.png": []}
    assert all(np.array_equal(read_image(each.path)[..., 0], texture(int(each.path.stem))) for each in dataset.samples)


def test_labelme_flags_and_damage_are_not_clean(tmp_path):
    photos(tmp_path, "a.png", "b.png")
    write(tmp_path / "a.json", {"shapes": [], "flags": {"pit": True, "dent": False}})
    write(tmp_path / "b.json", '{"version": ')
    assert problems_of(tmp_path) == {("bad label", "b.json")}
    assert labels_of(load(tmp_path, skip_bad=True)) == {"a.png": ["pit"]}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("image,label\nimages/a.png,划痕\nimages/b.png,OK\n", "utf-8"),
        ("Image;Label;\r\nimages\\a.png;划痕;\r\n;;\r\n\r\nimages\\b.png ; good;\r\n", "utf-8-sig"),
        ('sep=;\nLine 4;\n"Class";"File Name"\n"划痕";"a.PNG"\nnormal;b\n', "utf-8"),
        ("a.png\t划痕\nb.png\tno-defect\n", "utf-16"),
    ],
)
def test_a_csv_as_excel_saves_it(tmp_path, text, encoding):
    photos(tmp_path, "images/a.png", "images/b.png")
    for path in write(tmp_path / "labels.csv", text, encoding), tmp_path:
        assert labels_of(load(path)) == {"images/a.png": ["划痕"], "images/b.png": []}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,label\na.png,\n", "empty label on line 2"),
        ("image,label\na.png,pit\na.png,good\n", "both as clean and as pit"),
        ("image,label,split\na.png,pit,spare\n", "'spare' on line 2"),
        ("image,label\na.png,pit,deep\n", "more cells than columns"),
        ("what,which\n1,2\n", "no header"),
        ("image,label\na.png,défaut\n", "CSV UTF-8"),
    ],
)
def test_an_ambiguous_csv_is_refused(tmp_path, text, cause):
    photos(tmp_path, "a.png")
    with pytest.raises(TfdefectError, match=cause):
        load(write(tmp_path / "labels.csv", text, "cp1252"))
