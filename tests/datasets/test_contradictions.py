"""Data that says both "clean" and "defective" of an image, or says either in an unusual way."""

import numpy as np
import pytest
from made_data import HEIGHT, WIDTH, blob, labels_of, load, photos, problems_of, save, voc, write
from PIL import Image, ImageFilter

from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import check


@pytest.mark.parametrize(("folder", "name"), [("bad/normal", "normal"), ("good/scratched", "scratched")])
def test_nested_folders_that_disagree_stop_for_an_option(tmp_path, folder, name):
    photos(tmp_path, "good/a.png", "bad/severe/b.png", f"{folder}/c.png")
    with pytest.raises(TfdefectError, match=f"--defect-class {name} or --clean-class {name}"):
        load(tmp_path)
    assert labels_of(load(tmp_path, defect_class=[name]))[f"{folder}/c.png"] == [name]
    assert labels_of(load(tmp_path, clean_class=[name]))[f"{folder}/c.png"] == []


def test_a_set_for_each_kind_of_defect_has_its_own_normal_parts(tmp_path):
    photos(tmp_path, *(f"{kind}/{side}/a.png" for kind in ("crack", "pit") for side in ("normal", "abnormal")))
    labels = labels_of(load(tmp_path))
    assert labels["crack/normal/a.png"] == [] and labels["pit/abnormal/a.png"] == ["pit"]


def test_a_cleaned_up_set_is_not_all_clean(tmp_path):
    photos(tmp_path, "clean/good/a.png", "clean/blister/b.png")
    assert labels_of(load(tmp_path)) == {"clean/good/a.png": [], "clean/blister/b.png": ["blister"]}


def test_a_name_with_ok_and_ng_is_not_clean(tmp_path):
    photos(tmp_path, "OK_1.png", "OK_2.png", "OK_3_NG.png")
    assert labels_of(load(tmp_path)) == {"OK_1.png": [], "OK_2.png": [], "OK_3_NG.png": ["NG"]}


def test_an_empty_label_in_a_folder_of_defects_stops(tmp_path):
    photos(tmp_path, "good/a.png", "crack/b.png", "crack/c.png")
    write(tmp_path / "crack/b.xml", voc(("crack", 1, 1, 9, 9)))
    write(tmp_path / "crack/c.xml", voc())
    assert problems_of(tmp_path) == {("image without label", "c.png")}
    assert labels_of(load(tmp_path, unlabelled_clean=True))["crack/c.png"] == []


def test_a_voc_box_outside_an_object_stops(tmp_path):
    photos(tmp_path, "a.png")
    write(tmp_path / "a.xml", voc(("crack", 1, 1, 9, 9)).replace("object", "Object"))
    report = check(tmp_path)
    assert [problem.kind for problem in report.problems] == ["bad label"]


@pytest.mark.parametrize("shape", ["good", "__ignore__"])
def test_a_flag_counts_beside_shapes_that_are_no_defect(tmp_path, shape):
    photos(tmp_path, "a.png")
    shapes = [{"label": shape, "points": [[1, 1], [9, 1], [9, 9]]}]
    write(tmp_path / "a.json", {"flags": {"crack": True}, "shapes": shapes})
    assert labels_of(load(tmp_path)) == {"a.png": ["crack"]}


def test_a_tag_counts_beside_a_box_called_good(tmp_path):
    photos(tmp_path, "a.png")
    image = '<image name="a.png"><tag label="crack"/><box label="good" xtl="1" ytl="1" xbr="9" ybr="9"/></image>'
    write(tmp_path / "annotations.xml", f"<annotations>{image}</annotations>")
    assert labels_of(load(tmp_path)) == {"a.png": ["crack"]}


@pytest.mark.parametrize(
    "table",
    [
        "image,defective,rle\na.png,1,\nb.png,1,5 3\nc.png,0,",
        "image,result,rle\na.png,NG,\nb.png,NG,5 3\nc.png,OK,",
        "image,label,result\na.png,good,FAIL\nb.png,pit,FAIL\nc.png,good,PASS",
        "image,label,label2\na.png,good,crack\nb.png,pit,\nc.png,good,",
        "image,label\na.png,N/A\nb.png,pit\nc.png,good",
    ],
)
def test_a_table_that_leaves_an_image_in_doubt_stops(tmp_path, table):
    photos(tmp_path, "a.png", "b.png", "c.png")
    write(tmp_path / "labels.csv", table)
    with pytest.raises(TfdefectError, match=r"line 2|a\.png"):
        load(tmp_path)


@pytest.mark.parametrize(
    "table",
    [
        "image,label1,label2\na.png,crack,pit\nb.png,good,NaN",
        "image,labels\na.png,crack; pit\nb.png,good",
        "image,class,defective,rle\na.png,crack,1,5 3\na.png,dent,1,\na.png,pit,1,500 3\nb.png,pit,0,",
    ],
)
def test_several_classes_of_one_image(tmp_path, table):
    photos(tmp_path, "a.png", "b.png")
    write(tmp_path / "labels.csv", table)
    assert labels_of(load(tmp_path)) == {"a.png": ["crack", "pit"], "b.png": []}


def test_boxes_in_shares_of_the_image(tmp_path):
    photos(tmp_path, "a.png")
    write(tmp_path / "labels.csv", "image,label,XMin,XMax,YMin,YMax\na.png,pit,0.25,1.0,0,0.5")
    assert load(tmp_path).samples[0].defects[0].box == (WIDTH / 4, 0, WIDTH, HEIGHT / 2)


def test_a_thin_scratch_survives_a_smoothed_mask(tmp_path):
    photos(tmp_path, "images/a.png")
    mask = blob(0)
    mask[20, 5:60] = 255
    save(tmp_path / "masks/a.png", Image.fromarray(mask).filter(ImageFilter.GaussianBlur(1.2)))
    ((left, top, right, bottom),) = [defect.box for defect in load(tmp_path).samples[0].defects]
    assert right - left >= 53 and top <= 20 < bottom <= top + 3


@pytest.mark.parametrize("values", [[1, 2], [(68, 1, 84), (253, 231, 36)]])
def test_masks_whose_background_is_not_black(tmp_path, values):
    photos(tmp_path, "images/a.png", "images/b.png")
    save(tmp_path / "masks/a.png", np.array(values, np.uint8)[blob(1)])
    save(tmp_path / "masks/b.png", np.array(values, np.uint8)[blob(0)])
    assert labels_of(load(tmp_path)) == {"images/a.png": ["defect"], "images/b.png": []}
    assert all(labels_of(load(tmp_path, mask_background="black")).values())


def test_no_note_says_that_there_are_no_defects_while_they_have_problems(tmp_path):
    photos(tmp_path, "a.png", "b.png")
    write(tmp_path / "a.xml", voc(("crack", 100, 100, 109, 109)))
    write(tmp_path / "b.xml", voc())
    assert not any("No image has a defect" in note for note in check(tmp_path).dataset.notes)


def test_a_label_can_overrule_the_verdict_of_a_machine(tmp_path):
    photos(tmp_path, "a.png", "b.png")
    write(tmp_path / "labels.csv", "image,result,label\na.png,NG,good\nb.png,NG,pit")
    with pytest.raises(TfdefectError, match="--clean-class good"):
        load(tmp_path)
    assert labels_of(load(tmp_path, clean_class=["good"])) == {"a.png": [], "b.png": ["pit"]}


def test_a_coco_test_file_with_no_annotations_is_not_clean(tmp_path):
    photos(tmp_path, "a.png", "b.png", "c.png")
    box = {"image_id": "a", "category_id": 1, "bbox": [1, 1, 9, 9]}
    for split, stems, annotations in ("train", "ab", [box]), ("test", "c", []):
        images = [{"id": stem, "file_name": f"{stem}.png"} for stem in stems]
        record = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "pit"}]}
        write(tmp_path / f"{split}.json", record)
    assert problems_of(tmp_path) == {("image without label", "c.png")}
    assert labels_of(load(tmp_path, skip_bad=True)) == {"a.png": ["pit"], "b.png": []}
    assert labels_of(load(tmp_path, unlabelled_clean=True)) == {"a.png": ["pit"], "b.png": []}


def test_empty_labels_do_not_hide_those_of_another_format(tmp_path):
    photos(tmp_path, "images/a.png")
    write(tmp_path / "xml/a.xml", voc())
    write(tmp_path / "labels/a.txt", "0 .5 .5 .1 .1")
    with pytest.raises(TfdefectError, match="--format yolo or --format voc"):
        load(tmp_path)
    assert labels_of(load(tmp_path, format="voc")) == {"images/a.png": []}


def test_not_defect_free_is_not_clean(tmp_path):
    photos(tmp_path, "defect_free/a.png", "not_defect_free/b.png")
    assert labels_of(load(tmp_path)) == {"defect_free/a.png": [], "not_defect_free/b.png": ["not_defect_free"]}


def test_a_label_studio_verdict_counts_under_any_name(tmp_path):
    photos(tmp_path, "a.png", "b.png", "c.png")
    box = [{"x": 1, "y": 1, "width": 9, "height": 9, "rectanglelabels": ["pit"]}]
    rows = [("a.png", "NG", box), ("b.png", "NG", []), ("c.png", "OK", [])]
    write(tmp_path / "export.json", [{"image": a, "annotation_id": 1, "qc": b, "label": c} for a, b, c in rows])
    assert problems_of(tmp_path) == {("bad label", "b.png")}


def test_no_mark_of_a_mask_is_lost(tmp_path):
    photos(tmp_path, "images/a.png")
    mask = save(tmp_path / "masks/a.png", blob(2, left=40) + blob(1).astype(np.uint16) * 1000)
    assert len(load(tmp_path).samples[0].defects) == 2
    save(mask, Image.new("RGB", (WIDTH, HEIGHT), "red").quantize())
    assert labels_of(load(tmp_path)) == {"images/a.png": ["defect"]}
    save(mask, -blob(1).astype(np.float32), format="TIFF")
    with pytest.raises(TfdefectError, match="negative numbers"):
        load(tmp_path)
