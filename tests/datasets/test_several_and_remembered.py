import json
import shutil

import pytest
from made_data import labels_of, load, masks, photos, voc, write

from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import DataOptions, load_dataset, load_despite_damage


def numbered(root, count, *starts):
    photos(root, *(f"{start}{number}.png" for start in starts for number in range(count)))


def splits_of(dataset):
    return {sample.digest: sample.split for sample in dataset.samples}


def test_a_further_folder_moves_no_image_of_the_first(tmp_path):
    numbered(tmp_path, 12, "old/good/", "old/pit/", "new/OK/", "new/Pit/")
    shutil.copy(load(tmp_path / "old").split("test")[0].path, tmp_path / "new/OK/copy.png")
    both = load([tmp_path / "old", tmp_path / "new", tmp_path / "old"])
    assert len(both.samples) == 49 and len(both.classes) == 1 and len(both.roots) == 2
    assert splits_of(load(tmp_path / "old")).items() < splits_of(both).items()
    assert {each.split for each in both.samples if each.path.is_relative_to(tmp_path / "new")} == {
        "train",
        "val",
        "test",
    }
    with pytest.raises(TfdefectError, match="lies within"):
        load([tmp_path / "old", tmp_path / "old/pit"])


def test_folders_of_different_formats_give_the_poorer_labels(tmp_path):
    photos(tmp_path, "old/images/a.png", "old/spare/a.png", "new/b.png", "good/c.png", "loose/d.png")
    masks(tmp_path, "old/masks/a.png")
    write(tmp_path / "new/b.xml", voc(("pit", 1, 1, 9, 9)))
    dataset = load([tmp_path / name for name in ("old", "new", "good")], images="images")
    assert (dataset.kind, dataset.classes, len(dataset.samples)) == ("boxes", ["defect", "pit"], 3)
    with pytest.raises(TfdefectError, match=r"loose.*--unlabelled-clean"):
        load([tmp_path / "new", tmp_path / "loose"])


def test_a_model_reads_its_training_folder_as_it_did_and_other_data_by_its_classes(tmp_path):
    numbered(tmp_path, 12, "set/shots/part", "set/thumbs/part")
    for number in range(6):
        write(tmp_path / f"set/second/part{number}.xml", voc(("hole", 1, 1, 9, 9)))
        write(tmp_path / f"set/first/part{number}.xml", voc(("dent", 1, 1, 9, 9)))
    options = DataOptions("shots", "second", merge={"hole": "pit"}, group_by=r"part\d", unlabelled_clean=True)
    trained = load_dataset(tmp_path / "set", options, seed=5)
    reading = json.loads(json.dumps(trained.reading))
    assert "part1" not in str(reading)
    photos((tmp_path / "set").rename(tmp_path / "moved"), "thumbs/more.png")
    again = load_dataset(tmp_path / "moved", reading=reading)
    assert splits_of(again) == splits_of(trained) and labels_of(again) == labels_of(trained)
    assert load_dataset(tmp_path / "moved", DataOptions(labels="first"), reading=reading).classes == ["dent"]

    photos(tmp_path, "other/a.png")
    write(tmp_path / "other/a.xml", voc(("hole", 1, 1, 9, 9)))
    assert load_dataset(tmp_path / "other", reading=reading).classes == ["pit"]
    photos(tmp_path, "other/b.png")
    with pytest.raises(TfdefectError, match=r"b\.png has no label"):
        load_dataset(tmp_path / "other", reading=reading)


def test_a_remembered_name_pattern_serves_only_data_without_other_labels(tmp_path):
    numbered(tmp_path, 2, "set/Cr_", "set/In_", "alike/Cr_", "sorted/pit/shot_", "sorted/good/shot_")
    both = [tmp_path / "set", tmp_path / "sorted"]
    reading = load(both, class_from_name="^[A-Z][a-z]").reading
    assert load_dataset(both, reading=reading).classes == ["Cr", "In", "pit"]
    assert load_dataset(tmp_path / "alike", reading=reading).classes == ["Cr"]
    assert load_dataset(tmp_path / "sorted", reading=reading).classes == ["pit"]


def test_scoring_goes_on_past_unreadable_images_only(tmp_path):
    numbered(tmp_path, 2, "train/pit/", "test/pit/")
    write(tmp_path / "test/pit/9.png", "damaged")
    dataset, [(message, split)] = load_despite_damage(tmp_path)
    assert len(dataset.samples) == 4 and "9.png" in message and split == "test"
    photos(tmp_path, "test/unsorted.png")
    with pytest.raises(TfdefectError, match="has no label"):
        load_despite_damage(tmp_path)


@pytest.mark.parametrize("start", ["line4/IMG_", "line4/good/", "line4/train/", "line4/OK_"])
def test_good_parts_alone_are_split_for_training_and_validation(tmp_path, start):
    numbered(tmp_path, 10, start)
    write(tmp_path / "line4/README.txt", "Monday's parts")
    dataset = load(tmp_path / "line4")
    assert dataset.classes == [] and "good parts" in str(dataset.notes)
    assert [len(dataset.split(split)) for split in ("train", "val", "test")] == [8, 2, 0]
    assert len(load_dataset(tmp_path / "line4", reading=dataset.reading).samples) == 10


@pytest.mark.parametrize(
    ("data", "other"),
    [
        ("set", "set/labels.xlsx"),
        ("set", "set/export.json"),
        ("set", "set/annotations/0.bin"),
        ("set", "set/scratch_7.png"),
        ("set/images", "set/labels/0.txt"),
        ("set/images/train", "set/data.yaml"),
        ("set/blisters", "set/good/0.png"),
        ("NG", "NG/9.png"),
    ],
)
def test_any_sign_of_labels_keeps_a_folder_from_reading_as_clean(tmp_path, data, other):
    numbered(tmp_path, 3, f"{data}/")
    photos(tmp_path, other) if other.endswith(".png") else write(tmp_path / other, "{}")
    with pytest.raises(TfdefectError, match="--unlabelled-clean"):
        load(tmp_path / data)
    assert load(tmp_path / data, unlabelled_clean=True).classes == []


def test_a_model_is_not_scored_on_unlabelled_images(tmp_path):
    numbered(tmp_path, 3, "monday/")
    with pytest.raises(TfdefectError, match="--unlabelled-clean"):
        load_dataset(tmp_path / "monday", reading={})


def test_a_training_split_of_good_parts_can_be_kept(tmp_path):
    numbered(tmp_path, 10, "train/good/", "test/good/", "test/cut/")
    dataset = load(tmp_path, keep_splits=True)
    assert [len(dataset.split(split)) for split in ("train", "val", "test")] == [8, 2, 20]
    assert splits_of(load_dataset(tmp_path, reading=dataset.reading)) == splits_of(dataset)
