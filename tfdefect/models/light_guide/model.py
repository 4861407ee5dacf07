"""Mask R-CNN's two stages: anchor and RoI sampling, the five losses, and inference. All shapes are static."""

from functools import cache, partial

import cv2
import keras
import numpy as np
import tensorflow as tf

from tfdefect.artifacts.description import Spec
from tfdefect.core.defects import Mask, box_iou
from tfdefect.layers.precision import float_scope
from tfdefect.layers.roi_align import sample_boxes
from tfdefect.models.detection import boxes as geometry
from tfdefect.models.detection.anchors import anchor_grid
from tfdefect.models.example import Example
from tfdefect.models.light_guide.network import STRIDES
from tfdefect.models.light_guide.settings import LightGuideRecipe
from tfdefect.models.model import GradientModel, Tensors, as_float

POSITIVE_ROI_IOU = 0.5
DELTA_UNITS = (0.1, 0.1, 0.2, 0.2)
"""The box head predicts deltas in these units, which are about their spread."""


class MaskRcnn(GradientModel):
    recipe: LightGuideRecipe
    ragged = ("box", "label", "mask", "mask_box")

    def __init__(self, recipe: LightGuideRecipe, spec: Spec) -> None:
        super().__init__(recipe, spec)
        self.settings, self.mask_size = recipe.boxes, recipe.network.mask_size
        self.anchors = cache(self._anchors)

    def _anchors(self, shape: tuple[int, int]) -> np.ndarray:
        """As corners. The recipe gives their sizes in strides, since all levels share one RPN head."""
        grid = anchor_grid(shape, STRIDES, np.multiply.outer(STRIDES, self.settings.anchors))
        return np.asfortranarray(np.hstack([grid[:, :2] - grid[:, 2:4] / 2, grid[:, :2] + grid[:, 2:4] / 2]))

    def targets(self, view: Example, rng: np.random.Generator) -> dict[str, np.ndarray]:
        boxes, labels = self.boxes_and_labels(view)
        side = 2 * self.mask_size
        masks = [defect.mask for defect in view.defects if defect.mask]
        return {
            "box": boxes,
            "label": labels + 1,
            "mask": np.array([_stretch(mask, side) for mask in masks], np.float32).reshape(-1, side + 2, side + 2),
            "mask_box": np.array([mask.box for mask in masks], np.float32).reshape(-1, 4),
            "seed": rng.integers(2**31, size=2, dtype=np.int32),
            **self._sample_anchors(boxes, view.pixels.shape[:2], rng),
        }

    def _sample_anchors(self, boxes: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> dict:
        anchors, count = self.anchors(shape), self.settings.sampled_anchors
        best, owner = np.zeros(len(anchors), np.float32), np.zeros(len(anchors), int)
        positive = []
        for number, box in enumerate(boxes):
            overlap = box_iou(box[None], anchors)[0]
            owner[overlap > best] = number
            best = np.maximum(best, overlap)
            # Its best anchors count however poorly they fit, so that no thin scratch is dropped.
            mine = np.flatnonzero(overlap >= min(self.settings.positive_iou, 0.9 * overlap.max()))
            positive.append(rng.permutation(mine)[: max(count // 2 // len(boxes), 1)])
        hits = np.unique(np.concatenate([np.zeros(0, int), *positive]))[: count // 2]
        best[hits] = 1
        free = np.flatnonzero(best < self.settings.negative_iou)
        chosen = np.concatenate([hits, rng.choice(free if len(free) else len(anchors), count - len(hits))])
        matched = anchors[chosen]
        matched[: len(hits)] = boxes[owner[hits]]
        is_hit = (np.arange(count) < len(hits)).astype(np.float32)
        return {"anchor": chosen.astype(np.int32), "anchor_box": matched, "anchor_hit": is_hit}

    def _propose(self, objects: tf.Tensor, deltas: tf.Tensor, shape: tuple[int, int]) -> tuple[tf.Tensor, tf.Tensor]:
        anchors, settings = tf.constant(self.anchors(shape)), self.settings

        def one(logits: tf.Tensor, moves: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            best, index = tf.math.top_k(logits, min(anchors.shape[0], settings.candidates))
            boxes = geometry.clip(geometry.decode(tf.gather(moves, index), tf.gather(anchors, index)), shape)
            kept, real = geometry.suppress(boxes, best, settings.proposals, settings.proposal_nms, -1e9)
            return tf.gather(boxes, kept), real

        return geometry.per_image(one, [tf.stop_gradient(objects), tf.stop_gradient(deltas)], (tf.float32, tf.float32))

    def _trunk(self, images: tf.Tensor, training: bool) -> tuple[dict, tf.Tensor, tf.Tensor]:
        maps = self.run(images, training, "trunk")
        with float_scope():
            objects = tf.squeeze(geometry.flatten_levels(maps["objects"], 1), -1)
            return maps, objects, geometry.flatten_levels(maps["deltas"], 4)

    def _head(self, name: str, maps: list[tf.Tensor], boxes: tf.Tensor, training: bool = False) -> tf.Tensor | Tensors:
        """A head's outputs, [N, R, ...], for boxes [N, R, 4]."""
        outputs = as_float(self.network.get_layer(name)([*maps, boxes], training=training))
        return tf.nest.map_structure(lambda x: tf.reshape(x, [-1, boxes.shape[1], *x.shape[1:]]), outputs)

    def _sample_rois(self, proposals: tf.Tensor, batch: Tensors) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """RoIs with the positives first, the index of each one's true box, and its label: 0 background, −1 unused."""
        count = min(self.settings.sampled_rois, proposals.shape[1])
        rois = tf.concat([proposals, batch["box"]], 1)
        overlap = geometry.iou(rois[:, :, None], batch["box"][:, None])
        owner, positive = tf.argmax(overlap, -1, tf.int32), tf.reduce_max(overlap, -1) >= POSITIVE_ROI_IOU
        usable = tf.concat([tf.ones(proposals.shape[:2], tf.bool), batch["label"] > 0], 1)
        noise = tf.random.stateless_uniform(tf.shape(owner), batch["seed"][0], 0.01, 1)
        cut = tf.math.top_k(tf.where(positive, noise, 0.0), max(count // 4, 1)).values[:, -1:]
        priority = tf.where(positive, tf.where(noise >= cut, 2 + noise, -1.0), tf.where(usable, noise, -1.0))
        rank, chosen = tf.math.top_k(priority, count)
        owner = tf.gather(owner, chosen, batch_dims=1)
        label = tf.where(rank > 2, tf.gather(batch["label"], owner, batch_dims=1), tf.where(rank < 0, -1, 0))
        return tf.gather(rois, chosen, batch_dims=1), owner, label

    def _mask_targets(self, rois: tf.Tensor, true_boxes: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
        """Each RoI's view of its mask, which spans its box in `true_boxes` and has a border of zeros."""
        side = masks.shape[-1]
        origin = tf.tile(true_boxes[..., :2], [1, 1, 2])
        size = tf.tile(geometry.centre_and_size(true_boxes)[1], [1, 1, 2])
        windows = tf.reshape((rois - origin) / size * (side - 2) + 1, [-1, 1, 4])
        level = tf.zeros(windows.shape[:2], tf.int32)
        sampled = sample_boxes([tf.reshape(masks, [-1, side, side, 1])], [1], windows, level, self.mask_size)
        return tf.reshape(sampled, [*rois.shape[:2], self.mask_size, self.mask_size])

    def losses(self, batch: Tensors) -> Tensors:
        shape, classes = tuple(batch["image"].shape[1:3]), len(self.spec.classes)
        maps, objects, deltas = self._trunk(batch["image"], training=True)
        hit, chosen = batch["anchor_hit"], batch["anchor"]
        wanted = geometry.encode(batch["anchor_box"], tf.gather(self.anchors(shape), chosen))
        object_loss = tf.nn.sigmoid_cross_entropy_with_logits(hit, tf.gather(objects, chosen, batch_dims=1))

        rois, owner, label = self._sample_rois(self._propose(objects, deltas, shape)[0], batch)
        true_boxes, positive = tf.gather(batch["box"], owner, batch_dims=1), tf.cast(label > 0, tf.float32)
        found = self._head("box_head", maps["pyramid"], rois, training=True)
        class_loss = tf.nn.softmax_cross_entropy_with_logits(tf.one_hot(label, 1 + classes), found["logits"])
        moves = geometry.encode(true_boxes, rois) / DELTA_UNITS * positive[..., None]

        first = np.s_[:, : self.settings.mask_rois]
        spans, masks = (tf.gather(batch[key], owner[first], batch_dims=1) for key in ("mask_box", "mask"))
        truth = self._mask_targets(rois[first], spans, masks)
        logits = self._head("mask_head", [maps["shared"]], rois[first], training=True)
        mask_loss = tf.nn.sigmoid_cross_entropy_with_logits(truth, _of_class(logits, label[first] - 1))
        parts = {
            "rpn_object": tf.reduce_mean(object_loss),
            "rpn_box": _mean(keras.losses.huber(wanted, tf.gather(deltas, chosen, batch_dims=1), 0.1) * 10, hit),
            "classification": _mean(class_loss, tf.cast(label >= 0, tf.float32)),
            "box": _mean(keras.losses.huber(moves, found["deltas"], 0.5) * 2, positive),
            "mask": _mean(tf.reduce_mean(mask_loss, [2, 3]), positive[first]),
        }
        return {name: getattr(self.recipe.loss, name) * value for name, value in parts.items()}

    def inspect(self, images: tf.Tensor) -> Tensors:
        shape, settings = tuple(images.shape[1:3]), self.settings
        maps, objects, deltas = self._trunk(images, training=False)
        with float_scope():
            proposals, real = self._propose(objects, deltas, shape)
        raw = self._head("box_head", maps["pyramid"], proposals)
        finish = partial(geometry.detections, count=settings.detections, overlap=settings.nms)
        with float_scope():
            boxes = geometry.clip(geometry.decode(raw["deltas"] * DELTA_UNITS, proposals), shape)
            scores = tf.nn.softmax(raw["logits"])[..., 1:] * real[..., None]
            found = geometry.per_image(finish, [boxes, scores], geometry.DETECTION_TYPES)
        logits = self._head("mask_head", [maps["shared"]], found["boxes"])
        with float_scope():
            return found | {"masks": tf.sigmoid(_of_class(logits, found["classes"]))}


def _stretch(mask: Mask, side: int) -> np.ndarray:
    return np.pad(cv2.resize(mask.pixels.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA), 1)


def _of_class(logits: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    """From [N, R, m, m, K], each RoI's channel for its class."""
    side, count = logits.shape[-2:]
    chosen = tf.cast(tf.reshape(classes, [-1, 1, 1]) == tf.range(count), tf.float32)
    picked = tf.reduce_sum(tf.reshape(logits, [-1, side * side, count]) * chosen, -1)
    return tf.reshape(picked, [-1, logits.shape[1], side, side])


def _mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values * weights) / tf.maximum(tf.reduce_sum(weights), 1)
