"""A SavedModel's three signatures and its warm-up requests. Every input and output has a dynamic batch axis."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tfdefect.artifacts.description import Input, Spec, encode_spec
from tfdefect.core.files import SPEC_FILE
from tfdefect.core.runtime import quiet
from tfdefect.export.conversion import save
from tfdefect.inspection.frames import GREATEST_SHRINK
from tfdefect.models.model import Model, Tensors
from tfdefect.tasks import TASKS

GREY_WEIGHTS = (0.299, 0.587, 0.114)
"""Those that the host uses."""


def write_saved_model(model: Model, spec: Spec, folder: Path) -> None:
    size = spec.input
    shape = size.height, size.width, size.channels
    pixel_type = tf.uint8 if size.bits == 8 else tf.int32  # the REST API has no uint16

    @tf.function(input_signature=[tf.TensorSpec((None, *shape), pixel_type, "image")], autograph=False)
    def from_tensors(image: tf.Tensor) -> Tensors:
        return _finished(model, spec, image)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "image_bytes")], autograph=False)
    def from_bytes(image_bytes: tf.Tensor) -> Tensors:
        images = tf.map_fn(lambda each: _decode(each, size), image_bytes, fn_output_signature=tf.TensorSpec(shape))
        return from_tensors(tf.cast(images, pixel_type))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32, "request")], autograph=False)
    def describe(request: tf.Tensor) -> Tensors:
        """Reads the asset at each call, so that `calibrate` can change the thresholds without a new export."""
        return {"description": tf.fill(tf.shape(request), tf.io.read_file(description))}

    with tempfile.TemporaryDirectory() as scratch, quiet():
        (asset := Path(scratch) / SPEC_FILE).write_bytes(encode_spec(spec))
        description = tf.saved_model.Asset(str(asset))
        save(model, folder, {"serving_default": from_tensors, "encoded": from_bytes, "describe": describe}, description)
    blank = np.zeros(shape, np.uint8)
    requests = [
        ("serving_default", "image", tf.make_tensor_proto(blank[None].astype(pixel_type.as_numpy_dtype))),
        ("encoded", "image_bytes", tf.make_tensor_proto([cv2.imencode(".png", blank)[1].tobytes()])),
    ]
    (folder / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(folder / "assets.extra" / "tf_serving_warmup_requests")) as records:
        for signature, name, tensor in requests:
            request = {"model_spec": {"signature_name": signature}, "inputs": {name: tensor}}
            records.write(PredictionLog(predict_log={"request": request}).SerializeToString())


def _finished(model: Model, spec: Spec, images: tf.Tensor) -> Tensors:
    """The back ends' outputs and, for a segmenter, the `mask` and `scores` that a plain client wants."""
    stages, size = model.stages(), spec.input
    if "probabilities" not in TASKS[spec.task].outputs:
        return model.inspect(images)
    if "gate" in stages:
        outputs = stages["gate"](images)
        flagged = tf.where(~(outputs["defective"][:, 0] < (spec.gate or 0.0)))
        shape = tf.stack([tf.shape(images, tf.int64)[0], size.height, size.width, 1 + len(spec.classes)])
        background = tf.broadcast_to(tf.one_hot(0, 1 + len(spec.classes)), shape)

        def segment() -> tf.Tensor:
            found = model.inspect(tf.gather_nd(images, flagged))["probabilities"]
            return tf.tensor_scatter_nd_update(background, flagged, found)

        outputs["probabilities"] = tf.cond(tf.size(flagged) > 0, segment, lambda: background)
    else:
        outputs = model.inspect(images)
    probabilities = outputs["probabilities"]
    mask = tf.argmax(tf.image.resize(probabilities, (size.height, size.width)), -1, tf.int32)
    return outputs | {
        "mask": mask,
        "scores": tf.reduce_max(probabilities[..., 1:], [1, 2]) * outputs.get("defective", 1.0),
    }


def _decode(content: tf.Tensor, size: Input) -> tf.Tensor:
    if size.bits > 8:
        pixels = tf.io.decode_png(content, 3, tf.uint16)
    else:
        pixels = tf.cond(
            tf.io.is_jpeg(content),
            lambda: tf.io.decode_jpeg(content, 3, dct_method="INTEGER_ACCURATE"),
            lambda: tf.io.decode_image(content, 3, expand_animations=False),
        )
    frame = size.height, size.width
    found = tf.shape(pixels)[:2]
    if size.tiled:
        fits, wanted = found == frame, f"This model takes tiles of {size.width}x{size.height} pixels"
    else:
        fits, wanted = found <= GREATEST_SHRINK * np.maximum(size.largest, frame), "This image is too large to shrink"
    with tf.control_dependencies([tf.Assert(tf.reduce_all(fits), [f"{wanted}; its height and width are", found])]):
        pixels = tf.ensure_shape(tf.cast(pixels, tf.float32), (None, None, 3))
    if size.channels == 1:
        pixels = tf.reduce_sum(pixels * GREY_WEIGHTS, -1, keepdims=True)
    resized = tf.cond(
        tf.reduce_any(2 * found > 3 * np.array(frame)),  # beyond that, bilinear sampling skips pixels
        lambda: tf.image.resize(pixels, frame, "area"),
        lambda: tf.image.resize(pixels, frame, "bilinear"),
    )
    return tf.minimum(tf.round(resized), 2.0**size.bits - 1)
