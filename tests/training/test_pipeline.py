import cv2
import numpy as np
import pytest
import tensorflow as tf
from tiny import planned

from tfdefect.core.defects import Defect, Mask, box_iou
from tfdefect.datasets.sample import Sample
from tfdefect.models.detection import boxes as geometry
from tfdefect.models.detection.anchors import cluster_anchors
from tfdefect.models.example import Example
from tfdefect.models.recipe import make_recipe
from tfdefect.models.registry import build_model
from tfdefect.models.settings import AugmentSettings, InputSettings
from tfdefect.synthetic import write_dataset
from tfdefect.tasks import TASKS
from tfdefect.training.data import augment
from tfdefect.training.data import sampling as views_module
from tfdefect.training.data.batches import make_batch
from tfdefect.training.planning.frame import choose_frame


@pytest.mark.parametrize("seed", range(40))
def test_labels_move_with_the_pixels(seed):
    rng = np.random.default_rng(seed)
    source, shape = tuple(rng.integers(60, 200, 2)), tuple(rng.choice([64, 96, 160], 2))
    image, corner = np.zeros((*source, 1), np.uint8), rng.integers(0, 30, 2)
    cv2.fillPoly(image, [corner + np.array([[0, 0], [28, 4], [20, 26], [2, 16]])], 200)
    mask = Mask.of(image[..., 0] > 0)
    settings = AugmentSettings(
        transpose=0.5, rotate=180 * (seed % 2), scale=0.4, stretch=0.2 * (seed % 3 == 0), shift=0.2
    )
    matrix = augment.random_transform(source, shape, corner + 12.0, settings, rng)
    bright = Mask.of(augment.warp_image(image, matrix, shape, mirror=False)[..., 0] > 100)
    moved = augment.warp_defect(Defect("a", mask.box, mask), matrix, shape)
    canvas = np.zeros((2, *shape), bool)
    canvas[0][bright.window], canvas[1][moved.mask.window] = bright.pixels, moved.mask.pixels
    assert canvas.all(0).sum() / canvas.any(0).sum() > 0.93
    assert np.abs(np.subtract(moved.box, bright.box)).max() <= 2
    box = augment.warp_defect(Defect("a", mask.box), matrix, shape).box
    assert (np.subtract(box, bright.box) * [1, 1, -1, -1]).max() <= 1, "the box must hold the defect"
    assert seed % 2 or box_iou(np.array([box]), np.array([bright.box])) > 0.65


@pytest.mark.parametrize("scale", [1, 0.5, 0.23])
def test_a_one_pixel_scratch_survives_shrinking(scale):
    line = Mask.of(np.ones((1, 200), bool), 10, 31)
    moved = augment.warp_mask(line, np.array([[scale, 0, 0], [0, scale, 0]]), (256, 256))
    assert moved.width == pytest.approx(200 * scale, abs=2)
    assert moved.pixels.any(0).all()


def test_a_pasted_defect_brings_its_pixels_and_its_label():
    donor, mask = np.full((32, 32, 1), 100, "f"), Mask.of(np.ones((6, 6), bool), 10, 12)
    donor[mask.window] = 20
    pasted = augment.paste(Example(np.full((32, 32, 1), 150, "f"), []), Example(donor, [Defect("a", mask.box, mask)]))
    assert Mask.of(pasted.pixels[..., 0] < 100) == pasted.defects[0].mask == mask
    assert pasted.pixels[0, 0] == 150


def test_views_balance_classes_and_clean_images(parts):
    recipe, _, views = planned(parts, "cs-model")
    rng = np.random.default_rng(0)
    views.by_class[0] = (views.by_class[0][0], views.by_class[0][1][:1])  # a class with one image
    labels = [next((defect.label for defect in views.draw(rng).defects), None) for _ in range(600)]
    assert labels.count(None) / 600 == pytest.approx(recipe.train.clean_share, abs=0.06)
    assert labels.count("scratch") / labels.count("stain") == pytest.approx(1, abs=0.25)


@pytest.mark.slow
def test_large_images_beyond_the_cache_are_all_seen_but_seldom_decoded(tmp_path, monkeypatch):
    data = write_dataset(tmp_path, 30, (384, 384), kinds=["masks"], defects=["stain"])
    monkeypatch.setattr(views_module, "CACHE_BYTES", 9 * 384 * 384)
    _, _, views = planned(data, "unet")
    read, reads = views_module.read_image, []
    monkeypatch.setattr(views_module, "read_image", lambda path: reads.append(path) or read(path))
    for step in range(1200):
        views.draw(np.random.default_rng(step), step // 2)
    assert len(set(reads)) == len(views.samples) > 9
    assert len(reads) < 150


def test_a_batch_depends_on_the_step_and_the_replica_alone(parts):
    recipe, spec, views = planned(parts, "unet")
    model = build_model(recipe, spec)
    first, step, replica, again = (make_batch(views, model, *key)["image"] for key in [(3, 0), (4, 0), (3, 1), (3, 0)])
    assert (first == again).all() and (first != step).any() and (first != replica).any()


def test_anchors_find_the_clusters():
    centres = np.array([[4, 5], [60, 3], [30, 40]])
    sizes = np.repeat(centres, 50, 0) * np.random.default_rng(0).uniform(0.9, 1.1, (150, 2))
    assert np.array(cluster_anchors(sizes, 3, seed=1)) == pytest.approx(centres, rel=0.05)
    assert cluster_anchors(sizes, 6, seed=1) == cluster_anchors(sizes, 6, seed=1)
    assert cluster_anchors(np.array([[5.0, 7.0]]), 3, seed=0) == [[5, 7]] * 3


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("box", [(30, 0, 32, 64), (0, 9, 64, 11), (61, 61, 64, 64), (0, 0, 64, 64)])
def test_no_box_is_too_thin_or_too_large_for_yolo(parts, dense, box):
    model = build_model(*planned(parts, "yolov3", **{"loss.dense": dense})[:2])
    targets = model.targets(Example(np.zeros((64, 64, 1), "f"), [Defect("stain", box)]), np.random.default_rng(0))
    anchors = model.grid((64, 64))[targets["slot"]]
    assert len(anchors) >= 1 if dense else len(anchors) == 1
    assert (np.abs(anchors[:, :2] - np.add(box[:2], box[2:]) / 2) <= anchors[:, 4:] * (2.5 if dense else 0.5)).all()


def test_mask_targets_show_the_mask_as_each_roi_sees_it(parts):
    model = build_model(*planned(parts, "mask-rcnn")[:2])
    mask = Mask.of(np.tril(np.ones((28, 28), bool)), 10, 20)
    targets = model.targets(
        Example(np.zeros((64, 64, 1), "f"), [Defect("stain", mask.box, mask)]), np.random.default_rng(0)
    )
    rois, true = tf.constant([[[10, 20, 38, 48], [24, 20, 52, 48.0]]]), tf.constant([[mask.box] * 2], tf.float32)
    whole, shifted = model._mask_targets(rois, true, tf.constant(targets["mask"][None, [0, 0]])).numpy()[0] > 0.5
    assert (whole == mask.pixels).all()
    assert (shifted[:, :14] == mask.pixels[:, 14:]).all() and not shifted[:, 14:].any()
    assert targets["anchor_hit"].sum() >= 1


def test_box_coding_round_trips_and_iou_matches_numpy():
    corners = np.random.default_rng(0).uniform(1, 50, (2, 30, 4)).astype("f")
    first, second = np.concatenate([corners[..., :2], corners[..., :2] + corners[..., 2:]], -1)
    assert geometry.decode(geometry.encode(first, second), second).numpy() == pytest.approx(first, abs=1e-3)
    assert geometry.iou(first[:, None], second).numpy() == pytest.approx(box_iou(first, second), abs=1e-5)


def test_nms_works_within_each_class_and_never_hides_a_nan():
    boxes = tf.constant([[0, 0, 10, 10], [1, 0, 11, 10], [30, 30, 40, 40.0]])
    scores = np.array([[0.9, 0], [0.8, 0.7], [0.6, 0]], "f")
    found = geometry.detections(boxes, tf.constant(scores), 4, 0.5)
    assert found["scores"].numpy() == pytest.approx([0.9, 0.7, 0.6, 0])
    assert found["classes"].numpy()[:3].tolist() == [0, 1, 0]
    assert np.isnan(geometry.detections(boxes, tf.constant(scores * np.nan), 4, 0.5)["scores"]).any()


def test_a_vote_moves_a_box_towards_those_of_its_class_that_it_suppressed():
    boxes = tf.constant([[0, 0, 10, 10], [2, 0, 12, 10], [1, 1, 11, 11], [30, 30, 40, 40], [32, 30, 42, 40.0]])
    scores = tf.constant([[0, 0.9], [0, 0.3], [0.8, 0], [0, 0.5], [0, 0.4]])
    found = geometry.detections(boxes, scores, 5, 0.4, voted=2)
    assert found["scores"].numpy() == pytest.approx([0.9, 0.8, 0.5, 0, 0])
    wanted = np.array([[0.5, 0, 10.5, 10], [1, 1, 11, 11], [30, 30, 40, 40]])
    assert found["boxes"].numpy()[:3] == pytest.approx(wanted, abs=1e-4)
    assert np.isfinite(geometry.detections(boxes, scores * 0, 5, 0.4, voted=16)["boxes"]).all()


@pytest.mark.parametrize(
    ("image", "defect", "mode", "frame"),
    [
        ((200, 200), (40, 40), "whole", (192, 192)),
        ((640, 640), (30, 30), "whole", (256, 256)),
        ((640, 640), (6, 6), "whole", (416, 416)),
        ((1250, 500), (200, 1), "tiles", (256, 256)),
        ((4000, 4000), (2000, 2), "tiles", (256, 256)),
    ],
)
def test_the_frame_follows_the_sizes_of_images_and_defects(image, defect, mode, frame):
    mask, settings = Mask.of(np.ones(defect, bool)), InputSettings()
    choose_frame(
        settings,
        [Sample(None, image[1], image[0], 1, 8, "", "train", (Defect("a", mask.box, mask),))],
        TASKS["segment"],
    )
    assert (settings.mode, (settings.height, settings.width)) == (mode, frame)


@pytest.mark.parametrize(("model", "side"), [("yolov3", 320), ("mask-rcnn", 640)])
@pytest.mark.parametrize(
    ("image", "mode"), [((64, 96), "whole"), ((900, 1200), "whole"), ((200, 8000), "tiles"), ((6000, 6000), "tiles")]
)
def test_a_paper_size_takes_its_papers_input(model, side, image, mode):
    settings = make_recipe({"model": model, "size": "paper"}).input
    sample = Sample(None, image[1], image[0], 1, 8, "", "train", (Defect("a", (0, 0, 30, 30)),))
    choose_frame(settings, [sample], TASKS["detect"])
    assert (settings.mode, settings.height, settings.width) == (mode, side, side)
