"""Shows that a `paper` size with its paper loss and optimiser can fit four made-up 64×64 images.

usage: paper_fit.py [MODEL...]
"""

import json
import sys
import tempfile
import time

from tfdefect.core.runtime import load_tensorflow
from tfdefect.evaluation import observe, quality
from tfdefect.inspection import Inspector
from tfdefect.models.backend import KerasBackend
from tfdefect.models.recipe import merge
from tfdefect.synthetic import write_dataset
from tfdefect.training.data.sampling import Sampler
from tfdefect.training.planning import preparation

STILL = {"flip": False} | dict.fromkeys(("transpose", "rotate", "scale", "shift", "brightness", "contrast", "paste"), 0)
MODELS = {
    "cs-model": (200, {}),
    "yolov3": (120, {}),
    "mask-rcnn": (120, {"boxes": {"proposals": 24, "sampled_rois": 16, "mask_rois": 2, "detections": 8}}),
}


def fit(model, data):
    import tensorflow as tf

    from tfdefect.training.data.batches import make_batch
    from tfdefect.training.descent.learner import Learner

    steps, settings = MODELS[model]
    changes = merge({"model": model, "size": "paper", "train": {"batch": 4}, "augment": STILL}, settings)
    changes |= {"input": {"exact": False}, "screen": {"encoder": "off"}}
    dataset = preparation.read_data(data, changes)
    recipe, origin = preparation.prepare(changes, data, dataset, None)
    samples, start = dataset.split("train")[:4], time.monotonic()
    learner, views = Learner(recipe, origin.spec), Sampler(samples, recipe, origin.spec)
    # One batch that holds each image once, so that the batch statistics are those of the four.
    candidates = (make_batch(views, learner.model, step, 0) for step in range(1000))
    batch = next(each for each in candidates if len({image.tobytes() for image in each["image"]}) == 4)
    batches = iter(tf.data.Dataset.from_tensors(batch).repeat())
    losses = [sum(learner.step(batches, step, step / steps)[0].values()) for step in range(steps)]
    name, score = quality(observe(Inspector(origin.spec, KerasBackend(learner.model)), samples), origin.spec)
    seconds = round(time.monotonic() - start)
    return {
        "model": model,
        "steps": steps,
        "first loss": losses[0],
        "last loss": losses[-1],
        name: score,
        "seconds": seconds,
    }


if __name__ == "__main__":
    load_tensorflow()  # without oneDNN, which is slow on maps smaller than their kernels
    with tempfile.TemporaryDirectory() as folder:
        made = write_dataset(
            folder, 12, (64, 64), kinds=["instances"], defects=["stain"], defect_size=18, clean_share=0
        )
        for model in sys.argv[1:] or MODELS:
            print(json.dumps(fit(model, made["instances"])), flush=True)
