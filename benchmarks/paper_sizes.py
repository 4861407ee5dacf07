"""Shows that each `paper` size trains on real images, exports both ways, and scores alike from all three.

On a CPU that is affordable only with a few images, and small crops for the training itself. A step is then timed on
whole inputs.

usage: paper_sizes.py DATA_FOLDER WORK [MODEL...]
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
from measuring import Results, apart, history, require

import tfdefect
from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.core.runtime import load_tensorflow
from tfdefect.core.threads import cores
from tfdefect.datasets import load_dataset
from tfdefect.evaluation.selection import spread
from tfdefect.models.recipe import make_recipe, stored_recipe
from tfdefect.training.data.sampling import Sampler

RESULTS = Results("paper_sizes")
DATA = {"rbn-resnet": "neu-det", "yolov3": "neu-det", "mask-rcnn": "ball-screws"} | dict.fromkeys(
    ("cs-model", "unet", "seg-classifier", "attention-unet", "composite", "cascade"), "aitex"
)
IMAGES = {"train": 24, "val": 2, "test": 2}
MINUTES, BATCH, CROP = 2, 2, 128
FEWER_ROIS = {"boxes.sampled_rois": 64, "boxes.mask_rois": 8}


def few_images(data, copy):
    """A copy of some of each split's images, with their label files."""
    dataset = load_dataset(data)
    for split, count in IMAGES.items():
        stems = {sample.path.stem for sample in spread(dataset.split(split), count)}
        for file in (data / split).rglob("*.*"):
            if file.stem.removesuffix("_mask") in stems:
                (target := copy / file.relative_to(data)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, target)
    return copy


def train(model, data, run):
    settings = {"screen.encoder": "off", "train.batch": BATCH, "train.crop": CROP}
    settings |= FEWER_ROIS if model == "mask-rcnn" else {}
    tfdefect.train(data, model=model, size="paper", minutes=MINUTES, out=run, settings=settings)
    return losses(history(run))


def losses(rows):
    """The mean loss up to the first validation, at 60% of the time, and after it."""
    steps = np.diff([row["step"] for row in rows])
    later = np.average([row["loss"] for row in rows[1:]], weights=steps)
    return {"steps": int(rows[-1]["step"]), "losses": [round(rows[0]["loss"], 3), round(float(later), 3)]}


def step_seconds(model, data, run):
    """With the paper's own input and RoIs, scaled from a small batch to the paper's, which may not fit in memory."""
    load_tensorflow(training=True)
    from tfdefect.training.descent.learner import Learner

    recipe, spec = stored_recipe(RunFolder(run)), RunFolder(run).spec()
    recipe.train.crop, paper = 0, make_recipe({"model": model, "size": "paper"})
    if model == "mask-rcnn":
        recipe.boxes.sampled_rois, recipe.boxes.mask_rois = paper.boxes.sampled_rois, paper.boxes.mask_rois
    learner = Learner(recipe, spec)
    batches = learner.batches(Sampler(load_dataset(data).split("train"), recipe, spec), 0)
    learner.step(batches, 0, 0.0)
    start = time.monotonic()
    learner.step(batches, 1, 0.0)
    seconds = (time.monotonic() - start) / BATCH * paper.train.batch
    return {"input": f"{spec.input.width}×{spec.input.height}", "batch": paper.train.batch, "step_s": round(seconds, 2)}


def score(findings):
    """A classifier that saw no clean image finds every image defective, so its likeliest class is compared."""
    return max(findings.class_scores.values(), default=findings.score)


def export(data, run):
    """How far each export's image scores lie from the run's, at most."""
    images = [sample.path for sample in load_dataset(data).samples if sample.split != "train"]
    int8 = tfdefect.export_tflite(run, run.with_suffix(".tflite"))
    served = tfdefect.export_savedmodel(run, run.with_suffix(".served"))
    inspectors = map(tfdefect.load, (run, int8.path, served.path))
    own, *others = ([score(each.findings) for each in inspector.inspect_all(images)] for inspector in inspectors)
    gaps = [max(abs(a - b) for a, b in zip(own, other, strict=True)) for other in others]
    line = {"scores": [round(each, 3) for each in own], "int8_gap": round(gaps[0], 4), "savedmodel_gap": gaps[1]}
    line |= {
        f"{name}_ms": round(int8.figures[key].median_ms) for name, key in (("run", "original"), ("int8", "export"))
    }
    return line | {"megabytes": round(int8.figures["export"].megabytes, 1)}


if __name__ == "__main__":
    folder, work = Path(sys.argv[1]), Path(sys.argv[2])
    require(folder)
    for model in sys.argv[3:] or DATA:
        if not RESULTS.where(model=model):
            data, run = few_images(folder / DATA[model], work / DATA[model]), work / model
            line = apart(train, model, data, run) | apart(step_seconds, model, data, run) | apart(export, data, run)
            RESULTS.add({"model": model, "cores": cores()} | line)
        print(*RESULTS.where(model=model), flush=True)
