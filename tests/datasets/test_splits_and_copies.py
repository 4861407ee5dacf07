import re
from collections import Counter

import cv2
import numpy as np
import pytest
from made_data import load, photos, problems_of, save, texture, voc, write

from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import load_dataset
from tfdefect.datasets.splitting import duplicates


def splits_of(dataset):
    return {sample.path.name: sample.split for sample in dataset.samples}


def test_an_automatic_split_is_seeded_and_has_every_class_everywhere(tmp_path):
    sizes = {"good": 40, "pit": 20, "rare": 3}
    photos(tmp_path, *(f"{name}/{name}{number}.png" for name, count in sizes.items() for number in range(count)))
    dataset = load(tmp_path)
    counts = Counter((sample.path.parent.name, sample.split) for sample in dataset.samples)
    table = [[counts[name, split] for split in ("train", "val", "test")] for name in sizes]
    assert table == [[28, 6, 6], [14, 3, 3], [1, 1, 1]]
    assert splits_of(dataset) == splits_of(load(tmp_path)) != splits_of(load_dataset(tmp_path, seed=1))


@pytest.mark.parametrize(
    ("folders", "own", "counts"),
    [
        (["training", "validation", "Test"], {"train", "val", "test"}, [10, 10, 10]),
        (["steel_train", "steel_valid"], {"train", "val"}, [10, 10, 0]),
        (["train2017", "test2017"], {"train", "test"}, [8, 2, 10]),
        (["train"], set(), [7, 2, 1]),
    ],
)
def test_given_splits_are_honoured_and_completed(tmp_path, folders, own, counts):
    photos(tmp_path, *(f"{folder}/pit/{number}.png" for folder in folders for number in range(10)))
    dataset = load(tmp_path)
    assert dataset.own_splits == own and dataset.classes == ["pit"]
    assert [len(dataset.split(split)) for split in ("train", "val", "test")] == counts


def test_image_set_lists(tmp_path):
    for name in "abc":
        photos(tmp_path, f"JPEGImages/{name}.jpg")
        write(tmp_path / f"Annotations/{name}.xml", voc(("pit", 1, 1, 5, 5)))
    for name, text in {"trainval": "a\nb", "train": "a", "val": "b", "test": "c", "pit_test": "a 1"}.items():
        write(tmp_path / f"ImageSets/Main/{name}.txt", text)
    assert splits_of(load(tmp_path)) == {"a.jpg": "train", "b.jpg": "val", "c.jpg": "test"}


@pytest.mark.parametrize("folders", [["", "", ""], ["train/", "train/", "val/"]])
def test_photos_of_one_part_stay_together(tmp_path, folders):
    photos(tmp_path, *(f"{folders[shot]}pit/part{part}_{shot}.png" for part in range(8) for shot in range(3)))
    found = splits_of(load(tmp_path, group_by=r"^part\d+"))
    assert len({(name[:5], split) for name, split in found.items()}) == 8
    assert set(found.values()) >= {"train", "val"}
    for pattern in "(", "serial":
        with pytest.raises(TfdefectError, match="--group-by"):
            load(tmp_path, group_by=pattern)


def test_copies_across_splits(tmp_path):
    photos(tmp_path, *(f"{split}/pit/{number}.png" for split in ("train", "val", "test") for number in range(5)))
    for number, (name, copy) in enumerate([("same.bmp", np.asarray), ("flip.png", np.fliplr), ("turn.jpg", np.rot90)]):
        save(tmp_path / f"test/pit/original{number}.png", texture(number))
        save(tmp_path / "train/pit" / name, copy(texture(number)))
    assert sorted(kind for kind, _ in problems_of(tmp_path)) == ["duplicate", "near-duplicate", "near-duplicate"]
    found = splits_of(load(tmp_path))
    assert "same.bmp" not in found and (found["original0.png"], found["flip.png"]) == ("test", "train")


def test_an_automatic_split_keeps_copies_together(tmp_path):
    for number in range(12):
        original = texture(number, 96, 128)
        smaller = cv2.resize(original, (100, 75), interpolation=cv2.INTER_AREA)
        for at, copy in enumerate([original, original.T, original // 2 + 9, smaller]):
            save(tmp_path / f"pit/{number:02}_{at}.jpg", copy)
    found = splits_of(load(tmp_path))
    assert len({(name[:2], split) for name, split in found.items()}) == 12 and len(set(found.values())) == 3


def test_plain_surfaces_and_one_fixture_are_not_copies():
    random = np.random.default_rng(0)
    fixture = cv2.circle(texture(0, 96, 96) // 2, (48, 48), 30, 250, 5)
    for scene in np.full((96, 96), 128), fixture:
        shots = [duplicates.fingerprint(np.uint8(scene + random.uniform(0, 5, scene.shape))) for _ in range(40)]
        assert duplicates.near_duplicates(shots) == []


def test_copies_are_found_without_comparing_all_pairs(monkeypatch):
    monkeypatch.setattr(duplicates, "LEAF", 64)
    originals = [texture(seed) for seed in range(600)]
    copies = [np.flipud(original) for original in originals[:30]]
    found = duplicates.near_duplicates(list(map(duplicates.fingerprint, originals + copies)))
    assert found == [(number, 600 + number) for number in range(30)]


@pytest.mark.parametrize(
    "config",
    [
        "train: images/june\nval: [images/july]",
        "path: /elsewhere\ntrain: D:\\work\\images\\june\nval: ./held.txt",
        "train: fit.txt\nval: held.txt\ntest: ../test/images",
        "",
    ],
)
def test_yolo_lists_and_nested_folders(tmp_path, config):
    lists = {"june": "fit" if config else "autosplit_train", "july": "held" if config else "autosplit_val"}
    for month, name in lists.items():
        for number in range(3):
            photos(tmp_path, f"images/{month}/a/{month}{number}.png")
            write(tmp_path / f"labels/{month}/a/{month}{number}.txt", "0 .5 .5 .2 .2")
        write(tmp_path / f"{name}.txt", "".join(f"./images/{month}/a/{month}{n}.png\n" for n in range(3)))
    write(tmp_path / "data.yaml", "names: [pit]\n" + config)
    found = {(name[:4], split) for name, split in splits_of(load(tmp_path)).items()}
    assert found == {("june", "train"), ("july", "val")}


@pytest.mark.parametrize("folder", ["", "train/"])
def test_a_stray_file_is_not_the_test_set(tmp_path, folder):
    photos(tmp_path, *(f"{folder}pit/{number}.png" for number in range(60)), "test/pit/stray.png")
    dataset = load(tmp_path)
    assert [len(dataset.split(split)) for split in ("train", "val", "test")] == [42, 9, 10] and not dataset.own_splits
    assert "only 1 of 61" in dataset.split_note and "seed" not in str(dataset.notes)


@pytest.mark.parametrize("alike", [True, False])
def test_group_by_is_suggested_where_a_token_marks_a_part(tmp_path, alike):
    for part in range(10):
        for shot in range(4):
            own = texture(100 + 4 * part + shot)
            save(tmp_path / f"pit/line_{shot}_sn{part}.png", texture(part) // 2 + own // 2 if alike else own)
    suggested = re.findall(r"--group-by '(.*)'", " ".join(load(tmp_path).notes))
    assert bool(suggested) == alike
    for pattern in suggested:
        samples = load(tmp_path, group_by=pattern).samples
        assert len({(sample.part, sample.split) for sample in samples}) == 10 and samples[0].part == "sn0"
