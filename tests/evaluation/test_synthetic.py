import numpy as np
import pytest

from tfdefect.core.defects import class_map
from tfdefect.core.errors import TfdefectError
from tfdefect.core.images import read_image
from tfdefect.datasets import load_dataset
from tfdefect.synthetic import write_dataset
from tfdefect.synthetic.surfaces import DEFECTS, SURFACES, draw_part


def test_every_kind_of_label_reads_back_as_the_same_parts(tmp_path):
    datasets = {kind: load_dataset(path) for kind, path in write_dataset(tmp_path, 24, (48, 80)).items()}

    def described(kind, describe):
        return {
            each.digest: (each.split, {describe(defect) for defect in each.defects}) for each in datasets[kind].samples
        }

    for kind, dataset in datasets.items():
        assert (dataset.kind, dataset.classes, len(dataset.samples)) == (kind, ["pit", "scratch", "stain"], 24)
        assert dataset.own_splits == {"train", "val", "test"}
        assert {label for sample in dataset.split("val") for label in sample.labels or [""]} == {"", *dataset.classes}
    for kind, field in ("classes", "label"), ("boxes", "box"), ("masks", "mask"):

        def describe(defect, field=field):
            return defect.label, getattr(defect, field)

        assert described(kind, describe) == described("instances", describe)


def test_the_seed_decides_the_pixels(tmp_path):
    def pixels(name, seed):
        folder = write_dataset(tmp_path / name, 4, (32, 32), seed, kinds=["classes"], colour=True)["classes"]
        return np.stack([read_image(path) for path in sorted(folder.rglob("*.png"))])

    first = pixels("first", 1)
    assert first.shape == (4, 32, 32, 3)
    assert (first == pixels("again", 1)).all() and (first != pixels("other", 2)).any()
    assert [path.name for path in (tmp_path / "first").iterdir()] == ["classes"]


@pytest.mark.parametrize("label", DEFECTS)
@pytest.mark.parametrize("surface", SURFACES)
def test_a_mask_lies_on_the_pixels_that_changed(label, surface):
    for seed, (shape, size) in enumerate([((64, 96), 20), ((16, 16), 32), ((16, 200), 2), ((40, 30), 80)] * 3):
        clean, _ = draw_part(np.random.default_rng(seed), shape, surface, [], size, False)
        marked, defects = draw_part(np.random.default_rng(seed), shape, surface, [label], size, False)
        inside = class_map(defects, [label], *shape) > 0
        assert np.abs(marked[inside].astype(int) - clean[inside]).mean() > (3 if surface == "board" else 6)  # darker


def test_bad_requests_are_refused(tmp_path):
    (tmp_path / "boxes").mkdir()
    for keywords, says in ({}, "already exists"), ({"defects": ["dent"]}, "scratch, pit"), ({"images": 0}, "needs"):
        with pytest.raises(TfdefectError, match=says):
            write_dataset(tmp_path, **keywords)
    assert [path.name for path in tmp_path.iterdir()] == ["boxes"]
