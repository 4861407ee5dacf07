import cv2
import numpy as np
import pytest
from made_data import HEIGHT, WIDTH, blob, labels_of, load, photos, save, write
from PIL import Image

from tfdefect.core.defects import class_map
from tfdefect.core.errors import TfdefectError

SOLID, BLACK, WHITE = blob(), blob(0), blob(0) + 255
SOFT = cv2.GaussianBlur(SOLID, (0, 0), 0.6)


def paletted(indices, colours=(0, 0, 0, 128, 0, 0, 0, 128, 0)):
    image = Image.fromarray(indices)
    image.putpalette([*colours, *[0] * (765 - len(colours)), 224, 224, 192])
    return image


def painted(dataset, index=0):
    return class_map(dataset.samples[index].defects, dataset.classes, HEIGHT, WIDTH)


ENCODINGS = {
    "white.png": SOLID,
    "one.png": blob(1),
    "level.png": blob(100),
    "bits.png": SOLID > 0,
    "deep.png": SOLID.astype(np.uint16) * 257,
    "deep_one.png": blob(1).astype(np.uint16),
    "soft.png": SOFT,
    "noise.jpg": SOLID,
    "rgb.bmp": np.dstack([SOLID] * 3),
    "red.png": np.dstack([SOLID, BLACK, BLACK]),
    "soft_red.png": np.dstack([SOFT // 2, BLACK, BLACK]),
    "palette.png": paletted(blob(1)),
    "palette.tif": paletted(blob(1)),
    "white_first.png": paletted(1 - blob(1), (255, 255, 255, 0, 0, 0)),
    "soft_palette.png": Image.fromarray(SOFT).convert("P"),
    "alpha_on_black.png": np.dstack([BLACK, BLACK, BLACK, SOLID]),
    "alpha_on_white.png": np.dstack([WHITE, WHITE, WHITE, SOFT]),
    "opaque.png": np.dstack([SOLID, SOLID, SOLID, WHITE]),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_each_encoding_gives_the_same_labels(tmp_path, name):
    photos(tmp_path, f"images/{name}", "images/z.png")
    save(tmp_path / "masks" / name, ENCODINGS[name])
    save(tmp_path / "masks/z.png", BLACK)
    dataset = load(tmp_path)
    assert [sample.labels for sample in dataset.samples] == [["defect"], []]
    assert np.array_equal(painted(dataset), blob(1))


def test_encodings_may_be_mixed(tmp_path):
    for name in "white.png", "one.png", "soft.png", "noise.jpg", "red.png", "palette.png", "alpha_on_black.png":
        photos(tmp_path, f"images/{name}")
        save(tmp_path / "masks" / name, ENCODINGS[name])
    dataset = load(tmp_path)
    assert all(np.array_equal(painted(dataset, index), blob(1)) for index in range(7))


def test_jpeg_noise_around_a_thin_line_is_no_defect(tmp_path):
    line = cv2.line(BLACK.copy(), (5, 7), (60, 40), 255, 2)
    photos(tmp_path, "images/a.png", "images/b.png")
    save(tmp_path / "masks/a.jpg", line, quality=85)
    save(tmp_path / "masks/b.jpg", np.dstack([line, BLACK, BLACK]), quality=90)
    dataset = load(tmp_path)
    assert np.array_equal(painted(dataset), line > 0)
    assert (painted(dataset, 1) != (line > 0)).sum() < 0.3 * (line > 0).sum()


@pytest.mark.parametrize("encode", [paletted, np.asarray])
def test_255_among_indices_means_ignore(tmp_path, encode):
    photos(tmp_path, "images/a.png", "images/b.png")
    save(tmp_path / "masks/a.png", encode(blob(1) + blob(2, 28, 4) + blob(255, 28, 40)))
    save(tmp_path / "masks/b.png", encode(SOLID))
    write(tmp_path / "class_names.txt", "_background_\n划痕\npit\n")
    dataset = load(tmp_path)
    assert labels_of(dataset) == {"images/a.png": ["pit", "划痕"], "images/b.png": []}
    assert [sample.ignore.box for sample in dataset.samples] == [(40, 28, 56, 44), (16, 8, 32, 24)]


def test_levels_and_colours_are_classes(tmp_path):
    photos(tmp_path, "grey/images/a.png", "colour/images/a.png")
    save(tmp_path / "grey/masks/a.png", blob(128) + blob(255, 24))
    save(tmp_path / "colour/masks/a.png", np.dstack([SOLID, blob(200, 24), BLACK]))
    write(tmp_path / "colour/labelmap.txt", "# label:color_rgb\nbackground:0,0,0::\npit:0,200,0::\ndent:255,0,0::\n")
    assert load(tmp_path / "grey").classes == ["class_128", "class_255"]
    assert [(d.label, d.box[1]) for d in load(tmp_path / "colour").samples[0].defects] == [("pit", 24), ("dent", 8)]


@pytest.mark.parametrize(
    "mask", [blob(1) + blob(2, 28), blob(120) + blob(255, 28), np.dstack([SOLID, blob(255, 28), BLACK])]
)
def test_a_lossy_mask_of_several_classes_is_refused(tmp_path, mask):
    photos(tmp_path, "images/a.png")
    save(tmp_path / "masks/a.jpg", mask, quality=90)
    with pytest.raises(TfdefectError, match=r"a\.jpg blends several classes"):
        load(tmp_path)


@pytest.mark.parametrize("seed", range(5))
def test_regions_add_up_to_the_mask(tmp_path, seed):
    indices = np.random.default_rng(seed).choice(4, (HEIGHT, WIDTH), p=[0.85, 0.05, 0.05, 0.05]).astype(np.uint8)
    photos(tmp_path, "a.png")
    save(tmp_path / "a_mask.png", indices)
    dataset = load(tmp_path)
    assert np.array_equal(painted(dataset), indices)
    regions = sum(cv2.connectedComponents(np.uint8(indices == value))[0] - 1 for value in (1, 2, 3))
    assert len(dataset.samples[0].defects) == regions


def mask_set(root, *pictures, suffix="png", **settings):
    for number, picture in enumerate(pictures):
        photos(root, f"images/{number}.png")
        save(root / f"masks/{number}.{suffix}", picture, **settings)


@pytest.mark.parametrize(
    ("dark", "suffix"),
    [
        (~SOLID, "png"),
        (~SOFT, "png"),
        (~SOLID, "jpg"),
        (SOLID == 0, "tif"),
        (np.dstack([WHITE, ~SOLID, ~SOLID]), "png"),
    ],
)
def test_masks_on_white_stop_until_their_background_is_named(tmp_path, dark, suffix):
    mask_set(tmp_path, dark, WHITE, suffix=suffix)
    with pytest.raises(TfdefectError, match="--mask-background white"):
        load(tmp_path)
    dataset = load(tmp_path, mask_background="white")
    assert np.array_equal(painted(dataset), blob(1)) and not dataset.samples[1].defects
    assert all(sample.defects for sample in load(tmp_path, mask_background="black").samples)


@pytest.mark.parametrize("value", [1, 7, 100, 254])
def test_a_stray_pixel_changes_nothing(tmp_path, value):
    slipped = SOLID.copy()
    slipped[40, 3] = value
    mask_set(tmp_path, slipped, SOLID, SOLID)
    dataset = load(tmp_path)
    assert all(np.array_equal(painted(dataset, at), blob(1)) for at in range(3)) and dataset.classes == ["defect"]


def test_255_is_not_ignored_where_it_may_be_the_defect(tmp_path):
    mask_set(tmp_path, SOLID + blob(1, 30), SOLID, SOLID)
    with pytest.raises(TfdefectError, match="--mask-255 defect"):
        load(tmp_path)
    assert [bool(each.defects) for each in load(tmp_path, mask_255="defect").samples] == [True] * 3
    assert [bool(each.defects) for each in load(tmp_path, mask_255="ignore").samples] == [True, False, False]


def test_a_palette_of_one_colour_at_many_opacities(tmp_path):
    green = (0, 0, 0, *(35, 164, 54) * 255)
    pictures = [Image.fromarray(indices) for indices in (SOFT, SOLID, BLACK)]
    for picture in pictures:
        picture.putpalette(green)
    mask_set(tmp_path, *pictures, transparency=bytes(range(256)))
    dataset = load(tmp_path)
    assert [painted(dataset, at).sum() for at in range(3)] == [256, 256, 0] and dataset.classes == ["defect"]
