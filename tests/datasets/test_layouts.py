import pytest
from made_data import blob, labels_of, load, masks, photos, problems_of, save, voc, write

from tfdefect.core.errors import TfdefectError


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("{}.jpg", "{}_mask.png"),
        ("train/{}.png", "train/{}_GT.png"),
        ("kos0{0}/Part0.jpg", "kos0{0}/Part0_label.bmp"),
        ("x/{}.jpg", "x/{}.png"),
        ("Images/{}.JPG", "Ground truth/{}.png"),
        ("img/{}.png", "GT/{}.png"),
        ("img/img_{}.png", "labels/mask_{}.png"),
        ("images/{}.jpg", "masks/{}.jpg.png"),
        ("images/training/{}.jpg", "annotations/training/{}.png"),
        ("train_img/{}.jpg", "train_lab/{}.png"),
        ("Defect_images/{}.png", "Mask_images/{}_mask.png"),
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png"),
        ("钢板/{}.jpg", "binary_masks/{}_1.png"),
    ],
)
def test_masks_are_found_wherever_they_usually_are(tmp_path, monkeypatch, photo, mask):
    photos(tmp_path, *map(photo.format, range(3)))
    masks(tmp_path, *map(mask.format, range(3)))
    monkeypatch.chdir(tmp_path)
    assert labels_of(load(".")) == {photo.format(number): ["defect"] for number in range(3)}


def test_several_masks_for_one_image(tmp_path):
    photos(tmp_path, "Defect_images/a.png", "Defect_images/b.png", "NODefect_images/2306881-210020u/c.png")
    masks(tmp_path, "Mask_images/a_mask1.png", "Mask_images/b_scratch.png")
    for name in "a_mask2.png", "b_pit_mask.png":
        save(tmp_path / "Mask_images" / name, blob(top=30))
    found = [[defect.label for defect in sample.defects] for sample in load(tmp_path).samples]
    assert found == [["defect", "defect"], ["pit", "scratch"], []]


def test_class_folders_with_masks_beside_the_photos(tmp_path):
    photos(tmp_path, "MT_Crack/Imgs/a.jpg", "MT_Fray/Imgs/b.jpg", "MT_Free/Imgs/c.jpg", "banner.png")
    masks(tmp_path, "MT_Crack/Imgs/a.png", "MT_Fray/Imgs/b.png")
    save(tmp_path / "MT_Free/Imgs/c.png", blob(0))
    assert [sample.labels for sample in load(tmp_path).samples] == [["MT_Crack"], ["MT_Fray"], []]


def test_a_mask_folder_for_each_class(tmp_path):
    photos(tmp_path, "images/a.jpg")
    masks(tmp_path, "masks/pit/a.png", "masks/dent/a.png")
    assert labels_of(load(tmp_path)) == {"images/a.jpg": ["dent", "pit"]}


def test_mvtec_is_split_anew(tmp_path):
    for folder in "train/good", "test/good", "test/cut", "test/hole":
        photos(tmp_path, *(f"carpet/{folder}/00{number}.png" for number in range(4)))
    masks(tmp_path, *(f"carpet/ground_truth/{name}/00{n}_mask.png" for name in ("cut", "hole") for n in range(4)))
    dataset = load(tmp_path)
    assert dataset.format == "mvtec" and not dataset.own_splits and "no defects to learn" in dataset.split_note
    assert all(sample.labels == [sample.path.parent.name] for sample in dataset.samples if sample.defects)
    for split in "train", "val", "test":
        assert {tuple(sample.labels) for sample in dataset.split(split)} == {(), ("cut",), ("hole",)}


def test_a_table_among_the_masks_marks_clean_images(tmp_path):
    for folder in "Class1/Train", "Class2/Train":
        photos(tmp_path, f"{folder}/0001.PNG", f"{folder}/0002.PNG")
        masks(tmp_path, f"{folder}/Label/0002_label.PNG")
        write(
            tmp_path / folder / "Label/Labels.txt", "1\n0001\t0\t0001.PNG\t0\t0\n0002\t1\t0002.PNG\t0\t0002_label.PNG"
        )
    assert [sample.labels for sample in load(tmp_path).samples] == [[], ["defect"]] * 2


@pytest.mark.parametrize(
    "expected",
    [
        {"OK/a.jpg": [], "NG/b.jpg": ["NG"]},
        {"data/train/ok_front/a.jpeg": [], "data/train/def_front/b.jpeg": ["def_front"]},
        {"no-defect/a.png": [], "not_ok/b.png": ["not_ok"], "no good/c.png": ["no good"]},
        {"Normal/monday/a.png": [], "pit/tuesday/b.png": ["pit"]},
        {"good/a.png": [], "defective/pit/b.png": ["pit"], "defective/dent/c.png": ["dent"]},
        {"line/pit/images/a.png": ["pit"], "line/dent/images/b.png": ["dent"]},
        {"pit/batch1/a.png": ["pit"], "dent/batch2/b.png": ["dent"]},
        {"1/a.png": ["1"], "2/b.png": ["2"]},
        {"normal_crack/a.png": ["normal_crack"], "deep_crack/b.png": ["deep_crack"]},
        {"良品/a.png": [], "solder_mask/a.png": ["solder_mask"], "test_mark/a.png": ["test_mark"]},
    ],
)
def test_the_class_is_in_a_folder_at_any_depth(tmp_path, expected):
    photos(tmp_path, *expected)
    write(tmp_path / "camera.csv", "file,exposure,gain,lens\na.png,3,1,x\n")
    assert labels_of(load(tmp_path)) == expected


def test_the_class_in_the_file_name_needs_its_option(tmp_path):
    photos(tmp_path, "Cr_1.bmp", "Cr_2.bmp", "In_1.bmp", "In_2.bmp")
    with pytest.raises(TfdefectError, match="--class-from-name"):
        load(tmp_path)
    assert [sample.labels for sample in load(tmp_path, class_from_name=r"^(.*)_\d+$").samples] == [["Cr"]] * 2 + [
        ["In"]
    ] * 2


def test_classes_can_be_merged_dropped_and_named_clean(tmp_path):
    photos(tmp_path, "Pit/a.png", "pit /b.png", "pit /c.png", "hole/d.png", "unsure/e.png", "fine/f.png")
    assert ("class spelling", "a.png") in problems_of(tmp_path)
    dataset = load(tmp_path, merge={"hole": "pit"}, drop=["Unsure"], clean_class=["fine"])
    assert dataset.classes == ["pit"] and len(dataset.samples) == 5
    assert labels_of(dataset)["fine/f.png"] == []


def test_a_missing_label_is_not_clean(tmp_path):
    photos(tmp_path, "images/a.png", "images/b.png", "images/good/c.png")
    masks(tmp_path, "masks/a.png", "masks/z.png")
    assert problems_of(tmp_path) == {("image without label", "b.png"), ("label without image", "z.png")}
    with pytest.raises(TfdefectError, match=r"(?s)b\.png.*--skip-bad.*--unlabelled-clean"):
        load(tmp_path)
    assert list(labels_of(load(tmp_path, skip_bad=True))) == ["images/a.png", "images/good/c.png"]
    assert labels_of(load(tmp_path, unlabelled_clean=True))["images/b.png"] == []


def test_a_folder_around_the_whole_set_marks_nothing_as_clean(tmp_path):
    photos(tmp_path, "clean/images/a.png", "clean/images/b.png")
    masks(tmp_path, "clean/masks/a.png")
    assert problems_of(tmp_path) == {("image without label", "b.png")}


def test_neither_a_wrong_folder_nor_a_damaged_mask_is_clean(tmp_path):
    photos(tmp_path, "images/a.png", "images/b.png")
    masks(tmp_path, "masks/other.png")
    with pytest.raises(TfdefectError, match="None of the masks labels"):
        load(tmp_path, unlabelled_clean=True)
    masks(tmp_path, "masks/a.png")
    write(tmp_path / "masks/b.png", "damaged")
    assert list(labels_of(load(tmp_path, unlabelled_clean=True, skip_bad=True))) == ["images/a.png"]


def test_options_settle_ambiguous_layouts(tmp_path):
    photos(tmp_path, "before/a.jpg", "after/a.jpg")
    write(tmp_path / "first/a.xml", voc(("pit", 1, 1, 9, 9)))
    write(tmp_path / "second/a.xml", voc(("dent", 1, 1, 9, 9)))
    with pytest.raises(TfdefectError, match=r"fits both.*--images"):
        load(tmp_path)
    with pytest.raises(TfdefectError, match=r"two label files.*--labels"):
        load(tmp_path, images="after")
    assert labels_of(load(tmp_path, images="after", labels="second")) == {"after/a.jpg": ["dent"]}
    assert load(tmp_path, format="folders").classes == ["after", "before"]


def test_a_folder_with_nothing_in_it(tmp_path):
    with pytest.raises(TfdefectError, match="does not exist"):
        load(tmp_path / "absent")
    with pytest.raises(TfdefectError, match="has no PNG"):
        load(tmp_path)


@pytest.mark.parametrize(
    "mask", ["Defects/GroundThruth/sheet_GT_{}", "Defects/sheet_GT_{}", "maks/sheet_D_{}", "marks/0{}"]
)
def test_masks_pair_by_the_part_of_the_name_that_they_share(tmp_path, mask):
    photos(tmp_path, *(f"{start}_{n}.png" for start in ("Defects/sheet_D", "NoDefects/sheet_ND") for n in range(3)))
    masks(tmp_path, *(mask.format(number) + ".png" for number in range(3)))
    assert [sample.labels for sample in load(tmp_path).samples] == [["defect"]] * 3 + [[]] * 3


def test_masks_are_never_a_class_of_photos(tmp_path):
    photos(tmp_path, "parts/1.png", "parts/2.png")
    masks(tmp_path, "drawn/1.png", "drawn/2.png")
    with pytest.raises(TfdefectError, match="--labels drawn"):
        load(tmp_path)
    assert load(tmp_path, labels="drawn").kind == "masks"


def test_overlay_is_a_class_among_classes_and_skipped_folders_are_named(tmp_path):
    photos(tmp_path, "a/good/1.png", "a/overlay/1.png", "b/images/1.png", "b/overlays/1.png", "b/.old/1.png")
    masks(tmp_path, "b/masks/1.png")
    assert load(tmp_path / "a").classes == ["overlay"]
    dataset = load(tmp_path / "b")
    assert len(dataset.samples) == 1 and ".old, overlays" in dataset.notes[0]


def test_names_that_may_or_may_not_mean_clean(tmp_path):
    photos(tmp_path, "good/a.png", "free_edge/b.png", "cracked_edge/c.png")
    assert load(tmp_path).classes == ["cracked_edge", "free_edge"]
    photos(tmp_path, "normal/d.png")
    with pytest.raises(TfdefectError, match="--defect-class normal or --clean-class normal"):
        load(tmp_path)
    assert labels_of(load(tmp_path, defect_class=["normal"]))["normal/d.png"] == ["normal"]
    assert labels_of(load(tmp_path, clean_class=["normal"]))["normal/d.png"] == []


@pytest.mark.parametrize(
    "expected",
    [
        {"normal-3.jpg": [], "anomaly-1.jpg": ["anomaly"]},
        {"images/OK_0012.bmp": [], "images/NG_0013.bmp": ["NG"], "images/Scratch7.bmp": ["Scratch"]},
        {"line/cast_ok_0_1.jpg": [], "line/cast_def_0_2.jpg": ["def"]},
        {"a3f_OK_left.png": [], "77b_NG_left.png": ["NG"], "c09_OK_top.png": []},
        {"cam1_0001_good.png": [], "cam1_0002_pit.png": ["pit"]},
        {"pit/normal_1.png": ["pit"], "dent/deep_1.png": ["dent"]},
    ],
)
def test_file_names_tell_clean_parts_where_folders_do_not(tmp_path, expected):
    photos(tmp_path, *expected)
    assert labels_of(load(tmp_path)) == expected


def test_a_clean_name_excuses_a_missing_mask(tmp_path):
    photos(tmp_path, "images/normal-1.jpg", "images/anomaly-1.jpg", "images/anomaly-2.jpg")
    masks(tmp_path, "masks/anomaly-1.png")
    assert problems_of(tmp_path) == {("image without label", "anomaly-2.jpg")}


def test_images_that_cannot_be_used_are_not_dropped_in_silence(tmp_path):
    photos(tmp_path, "good/a.png", "pit/b.png")
    write(tmp_path / "pit/c.heic", "a phone's photo")
    write(tmp_path / "pit/b.nef", "the same photo, raw")
    save(tmp_path / "pit/d.tif", blob().astype("float32"))
    assert problems_of(tmp_path, format="folders") == {("unreadable", "c.heic"), ("mixed images", "d.tif")}
