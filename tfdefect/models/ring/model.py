"""YOLOv3's targets, losses and decoding.

The paper's assignment gives a box one anchor in one cell. `loss.dense` gives it every fitting anchor near its middle,
regresses by GIoU, and trains the objectness to predict whether the box will match: 0 at an IoU of a quarter, and 1 at
three quarters. That learns several times faster on little data.
"""

from functools import cache

import numpy as np
import tensorflow as tf

from tfdefect.artifacts.description import Spec
from tfdefect.layers.precision import float_scope
from tfdefect.models.detection import boxes as geometry
from tfdefect.models.detection.anchors import anchor_grid, shape_iou
from tfdefect.models.example import Example
from tfdefect.models.model import GradientModel, Tensors
from tfdefect.models.ring.settings import ANCHORS_PER_HEAD, RingRecipe

IGNORED_IOU = 0.5
MIRRORS = [1, 2], [1], [2]
cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits


class Yolo(GradientModel):
    recipe: RingRecipe
    ragged = ("slot", "box", "label", "weight")

    def __init__(self, recipe: RingRecipe, spec: Spec) -> None:
        super().__init__(recipe, spec)
        self.strides, self.dense = sorted(recipe.network.strides), recipe.loss.dense
        self.sizes = np.array(recipe.boxes.anchors, np.float32)
        levels = self.sizes.reshape(len(self.strides), ANCHORS_PER_HEAD, 2)
        self.grid = cache(lambda shape: anchor_grid(shape, self.strides, levels))

    def _slots(self, box: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """Which anchors, as rows of the grid, answer for a box."""
        centre, size = (box[:2] + box[2:]) / 2, np.maximum(box[2:] - box[:2], 0.25)
        fit = shape_iou(size[None], self.sizes)[0]
        ranked = np.argsort(-fit, kind="stable")
        chosen = [kind for kind in ranked[:3] if fit[kind] >= 0.7 * fit.max()] if self.dense else ranked[:1]
        slots = []
        for kind in chosen:
            level, number = divmod(kind, ANCHORS_PER_HEAD)
            stride = self.strides[level]
            cells = np.array(shape[::-1]) // stride
            reach = np.clip(size / stride * 0.2, 0.5, 2) if self.dense else 0
            (x0, y0), (x1, y1) = (np.clip(centre / stride + side * reach, 0, cells - 1).astype(int) for side in (-1, 1))
            first = sum(shape[0] * shape[1] // finer**2 for finer in self.strides[:level])
            rows = first + np.arange(y0, y1 + 1)[:, None] * cells[0] + np.arange(x0, x1 + 1)
            slots.append(rows.ravel() * ANCHORS_PER_HEAD + number)
        return np.concatenate(slots)

    def targets(self, view: Example, rng: np.random.Generator) -> dict[str, np.ndarray]:
        boxes, labels = self.boxes_and_labels(view)
        order = np.argsort((boxes[:, 2:] - boxes[:, :2]).prod(1), kind="stable")  # a shared anchor goes to the smaller
        claims = [self._slots(boxes[index], view.pixels.shape[:2]) for index in order]
        slots, first = np.unique(np.concatenate([np.zeros(0, int), *claims]), return_index=True)
        owner = np.repeat(order, [len(claim) for claim in claims])[first]
        weight = np.bincount(owner)[owner] ** -0.5  # a large box has more anchors, but must not drown a small one
        return {
            "slot": slots.astype(np.int32),
            "box": boxes[owner],
            "label": labels[owner],
            "weight": weight.astype(np.float32),
        }

    def _flat(self, outputs: Tensors) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Box values [N, A, 4], objectness [N, A], and class logits per cell, [N, A / 3, classes·3]."""
        box, objectness, classes = (
            geometry.flatten_levels([outputs[f"{kind}{stride}"] for stride in self.strides], values)
            for kind, values in (("box", 4), ("object", 1), ("class", len(self.spec.classes) * ANCHORS_PER_HEAD))
        )
        return box, tf.squeeze(objectness, -1), classes

    def _class_logits(self, per_cell: tf.Tensor, slots: tf.Tensor, batch_dims: int) -> tf.Tensor:
        """[..., slots, classes]. A cell's channels are class-major, so that fine-tuning can append classes."""
        count, cell = len(self.spec.classes), slots // ANCHORS_PER_HEAD
        first = cell * (count * ANCHORS_PER_HEAD) + slots - cell * ANCHORS_PER_HEAD
        flat = tf.reshape(per_cell, [*per_cell.shape[:batch_dims], -1])
        return tf.gather(flat, first[..., None] + tf.range(count) * ANCHORS_PER_HEAD, batch_dims=batch_dims)

    def _decode(self, values: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
        stride = anchors[..., 4:]
        offset = values[..., :2] * 2 if self.dense else tf.sigmoid(values[..., :2]) - 0.5
        return geometry.corners(anchors[..., :2] + offset * stride, geometry.grow(anchors[..., 2:4], values[..., 2:]))

    def losses(self, batch: Tensors) -> Tensors:
        images, height, width = batch["image"].shape[:3]
        values, objectness, per_cell = self._flat(self.run(batch["image"], training=True))
        grid, slots, weight = tf.constant(self.grid((height, width))), batch["slot"], batch["weight"]
        chosen, anchors = tf.gather(values, slots, batch_dims=1), tf.gather(grid, slots)
        truth = tf.one_hot(batch["label"], len(self.spec.classes))
        class_loss = tf.reduce_sum(cross_entropy(truth, self._class_logits(per_cell, slots, 1)), -1)

        def spread(per_slot: tf.Tensor) -> tf.Tensor:
            flat = slots + tf.range(images)[:, None] * grid.shape[0]
            return tf.reshape(tf.math.unsorted_segment_sum(per_slot, flat, images * grid.shape[0]), [images, -1])

        real, loss = tf.cast(weight > 0, tf.float32), self.recipe.loss
        if self.dense:
            overlap = geometry.iou(self._decode(chosen, anchors), batch["box"], generalised=True)
            quality = spread(tf.stop_gradient(tf.clip_by_value(2 * overlap - 0.5, 0.05, 1)) * real)
            focus = quality + (1 - spread(real)) * 0.75 * tf.square(tf.sigmoid(objectness))  # varifocal, Zhang et al.
            object_loss = tf.reduce_sum(tf.stop_gradient(focus) * cross_entropy(quality, objectness))
            share = weight / tf.maximum(tf.reduce_sum(weight), 1)
            parts = {
                "box": loss.box * tf.reduce_sum(share * (1 - overlap)),
                "object": loss.object * (object_loss / tf.maximum(tf.reduce_sum(real), images)),
            }
        else:
            centre, size = geometry.centre_and_size(batch["box"])
            offset = tf.clip_by_value((centre - anchors[..., :2]) / anchors[..., 4:] + 0.5, 0, 1)
            share = real / images
            scale = share * (2 - size[..., 0] * size[..., 1] / (height * width))
            centre_loss = tf.reduce_sum(cross_entropy(offset, chosen[..., :2]), -1)
            size_loss = 0.5 * tf.reduce_sum(tf.square(tf.math.log(size / anchors[..., 2:4]) - chosen[..., 2:]), -1)
            nearest = tf.reduce_max(geometry.iou(self._decode(values, grid)[:, :, None], batch["box"][:, None]), -1)
            positive = spread(real)
            counted = tf.maximum(positive, tf.cast(nearest < IGNORED_IOU, tf.float32))
            parts = {
                "centre": loss.box * tf.reduce_sum(scale * centre_loss),
                "size": loss.box * tf.reduce_sum(scale * size_loss),
                "object": loss.object * (tf.reduce_sum(counted * cross_entropy(positive, objectness)) / images),
            }
        return parts | {"classification": loss.classification * tf.reduce_sum(share * class_loss)}

    def _seen_mirrored(self, images: tf.Tensor, axes: list[int]) -> Tensors:
        """The outputs for the images reversed along those axes, turned back."""
        with float_scope():
            images = tf.reverse(images, axes)
        outputs = self.run(images)
        signs = np.array([-1 if 2 in axes else 1, -1 if 1 in axes else 1, 1, 1] * ANCHORS_PER_HEAD, np.float32)
        with float_scope():
            return {name: tf.reverse(x * signs if name.startswith("box") else x, axes) for name, x in outputs.items()}

    def inspect(self, images: tf.Tensor) -> Tensors:
        shape, settings = tuple(images.shape[1:3]), self.recipe.boxes
        grid, outputs = self.grid(shape), self.run(images)
        if mirrored := [self._seen_mirrored(images, axes) for axes in MIRRORS[: max(settings.views - 1, 0)]]:
            with float_scope():
                outputs = {
                    name: sum((each[name] for each in mirrored), x) / settings.views for name, x in outputs.items()
                }

        def finish(values: tf.Tensor, objectness: tf.Tensor, per_cell: tf.Tensor) -> Tensors:
            best, slots = tf.math.top_k(objectness, min(grid.shape[0], 4 * settings.detections))
            boxes = geometry.clip(self._decode(tf.gather(values, slots), tf.gather(grid, slots)), shape)
            scores = tf.sigmoid(best)[:, None] * tf.sigmoid(self._class_logits(per_cell, slots, 0))
            return geometry.detections(boxes, scores, settings.detections, settings.nms, settings.voted)

        with float_scope():
            return geometry.per_image(finish, list(self._flat(outputs)), geometry.DETECTION_TYPES)
