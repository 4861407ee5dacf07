"""Each task learns: a small seeded run reaches a real score on new images, from its int8 file."""

import pytest
from tiny import KINDS, UNSCREENED

import tfdefect
from tfdefect.models.registry import NETWORKS
from tfdefect.synthetic import write_dataset
from tfdefect.tasks import TASKS

pytestmark = pytest.mark.slow
EVERY_RUN = {"train.batch": 8, "train.learning_rate": 0.01} | UNSCREENED
"""Without a screen, so that the scores are the paper's network's own."""
BOTH = "scratch", "stain"
CLASSIFIER = {"network.depth": 10, "network.widths": [12, 16], "network.stem_width": 4, "network.rbn_from_stage": 2}
YOLO = {
    "network.widths": [8, 16, 32],
    "network.units": [0, 0, 1],
    "network.neck_widths": [16, 16],
    "network.strides": [8],
}
RCNN = {
    "network.widths": [8, 16, 16, 16],
    "network.box_units": 32,
    "network.mask_size": 12,
    "boxes.proposals": 16,
    "boxes.mask_rois": 3,
}
RUNS = {
    "rbn-resnet": (20, CLASSIFIER, BOTH, 0.8),
    "cs-model": (15, {"network.widths": [8, 16, 16]}, BOTH, 0.6),
    "yolov3": (25, YOLO, ["stain"], 0.7),
    "mask-rcnn": (14, RCNN, ["stain"], 0.5),
}
"""Epochs, settings, the kinds of defect, and the least headline score. Boxing thin scratches takes longer to learn."""


@pytest.mark.parametrize("model", RUNS)
def test_the_int8_file_of_a_short_run_finds_the_defects(tmp_path, model):
    (epochs, settings, defects, least), task = RUNS[model], NETWORKS[model].task
    made = write_dataset(tmp_path / "parts", 100, (64, 64), kinds=[KINDS[task]], defects=defects, defect_size=22)
    data = made[KINDS[task]]
    run = tfdefect.train(
        data, model=model, pretrained="none", epochs=epochs, settings=EVERY_RUN | settings, out=tmp_path / "run"
    ).run
    file = tfdefect.export_tflite(run, tmp_path, max_loss=100).path
    figures = tfdefect.evaluate(file, data).as_json()
    assert figures[TASKS[task].headline] >= least
    assert figures["image_auroc"] >= 0.85
