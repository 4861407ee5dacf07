"""What budgets buy for a detector."""

import numpy as np
import pytest
import tensorflow as tf
from tiny import SHALLOW, planned

from tfdefect.models.registry import build_model
from tfdefect.synthetic import write_dataset
from tfdefect.training.planning import pace


@pytest.fixture(scope="module")
def boards(tmp_path_factory):
    options = {"kinds": ["boxes", "masks"], "defects": ["stain"], "defect_size": 30, "surface": "board"}
    return write_dataset(tmp_path_factory.mktemp("boards"), 20, (640, 640), **options)


@pytest.fixture(autouse=True)
def steady_pace(monkeypatch):
    monkeypatch.setattr(pace, "_multiplications_per_ms", lambda: 1e8)
    monkeypatch.setattr(pace, "has_instructions", lambda *_: False)


def side(data, model="yolov3", **settings):
    return planned(data, model, **settings)[0].input.height


def test_minutes_buy_pixels_for_small_defects(boards):
    assert (
        224 == side(boards, minutes=1) < side(boards, minutes=5) < side(boards, minutes=15) == side(boards, minutes=16)
    )
    assert side(boards, minutes=15, **{"input.detail": 1}) == 224
    assert side(boards, "cs-model", minutes=15) == side(boards, "cs-model", minutes=1)


def test_the_time_allowed_for_a_part_limits_the_pixels(boards):
    recipe = planned(boards, "yolov3", minutes=15, **{"screen.max_ms": 30})[0]
    assert 224 < recipe.input.height < side(boards, minutes=15) and pace.network_ms(recipe) <= 15


def test_crops_fit_the_defects_unless_the_user_chose_them(boards):
    assert planned(boards, "yolov3", minutes=15)[2].shape == (128, 128)
    assert planned(boards, "yolov3", minutes=15, **{"train.crop": 256})[2].shape == (256, 256)


@pytest.mark.parametrize(
    ("max_ms", "flip", "views"), [(0, True, 1), (1, True, 1), (1.5, True, 2), (50, True, 4), (50, False, 1)]
)
def test_spare_milliseconds_buy_mirror_images(parts, max_ms, flip, views):
    assert planned(parts, "yolov3", **{"screen.max_ms": max_ms, "augment.flip": flip})[0].boxes.views == views


@pytest.mark.parametrize("axis", [1, 2])
def test_four_views_give_a_mirrored_image_the_mirrored_boxes(parts, axis):
    recipe, spec, views = planned(parts, "yolov3", **SHALLOW["yolov3"], **{"boxes.views": 4})
    model, rng = build_model(recipe, spec), np.random.default_rng(0)
    for weight in model.network.trainable_weights:
        weight.assign(weight + rng.normal(0, 0.1, weight.shape))
    image = views.draw(rng).pixels[None].astype(np.uint8)
    plain, mirrored = (model.inspect(tf.constant(each)) for each in (image, np.flip(image, axis)))
    boxes, edges = plain["boxes"].numpy()[0, :3], [2 - axis, 4 - axis]
    boxes[:, edges] = image.shape[axis] - boxes[:, edges[::-1]]
    assert mirrored["scores"].numpy()[0, :3] == pytest.approx(plain["scores"].numpy()[0, :3], rel=1e-4)
    assert mirrored["boxes"].numpy()[0, :3] == pytest.approx(boxes, abs=0.01)
