"""A SavedModel's signatures and its warm-up requests. Every input and output has a dynamic batch axis."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tfdefect.artifacts.description import Input, Spec, encode_spec
from tfdefect.core.files import SPEC_FILE, plain_path
from tfdefect.core.runtime import quiet
from tfdefect.export.conversion import plain_folder, save
from tfdefect.export.decoding import decode
from tfdefect.models.model import Model, Stage, Tensors
from tfdefect.tasks import TASKS


def write_saved_model(model: Model, spec: Spec, folder: Path) -> None:
    """No signature holds the gate or a threshold, so that `calibrate` can change them without a new export."""
    size = spec.input
    shape = size.height, size.width, size.channels
    pixel_type = model.image_spec(None).dtype

    def from_tensors(stage: Stage) -> Callable:
        return tf.function(lambda image: stage(image), input_signature=[model.image_spec(None)], autograph=False)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def pixels(files: tf.Tensor) -> tf.Tensor:
        decoded = tf.map_fn(lambda x: decode(x, size), files, fn_output_signature=tf.TensorSpec(shape))
        return tf.cast(decoded, pixel_type)

    def from_bytes(stage: Stage) -> Callable:
        signature = [tf.TensorSpec([None], tf.string, "image_bytes")]
        return tf.function(lambda image_bytes: stage(pixels(image_bytes)), input_signature=signature, autograph=False)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32, "request")], autograph=False)
    def describe(request: tf.Tensor) -> Tensors:
        return {"description": tf.fill(tf.shape(request), tf.io.read_file(description))}

    stages = {name: from_tensors(stage) for name, stage in model.stages().items()}
    whole = from_tensors(lambda image: _finished({k: v for s in stages.values() for k, v in s(image).items()}, spec))
    signatures = {"serving_default": whole, "encoded": from_bytes(whole), "describe": describe, **stages}
    signatures |= {f"encoded_{name}": from_bytes(stage) for name, stage in stages.items()}
    with plain_folder() as scratch, quiet():
        (scratch / SPEC_FILE).write_bytes(encode_spec(spec))
        description = tf.saved_model.Asset(str(scratch / SPEC_FILE))
        save(model, folder, signatures, description)
    blank = np.zeros(shape, np.uint8 if size.bits == 8 else np.uint16)
    image = {"image": tf.make_tensor_proto(blank[None].astype(pixel_type.as_numpy_dtype))}
    file = {"image_bytes": tf.make_tensor_proto([cv2.imencode(".png", blank)[1].tobytes()])}
    warm_ups = {"serving_default": image} | {name: file for name in signatures if name.startswith("encoded")}
    _write_warm_ups(warm_ups, folder / "assets.extra")


def _write_warm_ups(requests: dict[str, dict], folder: Path) -> None:
    with plain_path(folder, writing=True) as plain:
        plain.mkdir(exist_ok=True)
        with tf.io.TFRecordWriter(str(plain / "tf_serving_warmup_requests")) as records:
            for signature, inputs in requests.items():
                request = {"model_spec": {"signature_name": signature}, "inputs": inputs}
                records.write(PredictionLog(predict_log={"request": request}).SerializeToString())


def _of_probabilities(outputs: Tensors, size: Input) -> Tensors:
    probabilities = outputs["probabilities"]
    return {
        "mask": tf.argmax(tf.image.resize(probabilities, (size.height, size.width)), -1, tf.int32),
        "scores": tf.reduce_max(probabilities[..., 1:], [1, 2]) * outputs.get("defective", 1.0),
    }


SUMMARIES: dict[str, Callable[[Tensors, Input], Tensors]] = {
    "probabilities": _of_probabilities,
    "novelty": lambda outputs, _: {"scores": tf.reduce_max(outputs["novelty"], [1, 2])},
}
"""What a plain client wants in place of a task's map."""


def _finished(outputs: Tensors, spec: Spec) -> Tensors:
    """All that the stages give, with `scores` that compare with the thresholds."""
    own = dict(outputs)
    for name in SUMMARIES.keys() & TASKS[spec.task].outputs:
        outputs |= SUMMARIES[name](own, spec.input)
    if spec.evidence:  # the gate then scores the image, and the network only ranks what it found there
        ranks = outputs["scores"] + 1e-9
        outputs["scores"] = ranks / tf.reduce_max(ranks, 1, keepdims=True) * own["defective"]
        outputs |= {"network_scores": own["scores"]} if "scores" in TASKS[spec.task].outputs else {}
    return outputs
