"""The host's side of each task: its outputs, its decoder, and what it can measure. Needs no TensorFlow."""

from tfdefect.tasks.classes import find_class
from tfdefect.tasks.detections import find_boxes, number_instances
from tfdefect.tasks.screen.decoding import find_anomalies, screened
from tfdefect.tasks.segments import find_segments
from tfdefect.tasks.task import Task

TASKS = {
    "classify": Task(
        outputs=("scores",),
        decode=screened(find_class),
        labels=("classes", "boxes", "masks", "instances"),
        headline="accuracy",
    ),
    "segment": Task(
        outputs=("probabilities",),
        decode=screened(find_segments, masks=True),
        labels=("masks", "instances"),
        shapes=("box", "mask"),
        headline="miou",
    ),
    "detect": Task(
        outputs=("boxes", "scores", "classes"),
        decode=screened(find_boxes),
        labels=("boxes", "masks", "instances"),
        shapes=("box",),
        ranked=True,
        headline="map50",
        least_side=6.0,
    ),
    "instances": Task(
        outputs=("boxes", "scores", "classes", "masks"),
        decode=screened(find_boxes, masks=True, renumber=number_instances),
        labels=("masks", "instances"),
        shapes=("box", "mask"),
        ranked=True,
        headline="mask_map50",
        least_side=5.0,
    ),
    "anomaly": Task(
        outputs=("novelty",),
        decode=find_anomalies,
        labels=("classes", "boxes", "masks", "instances"),
        shapes=("box", "mask"),
        names_classes=False,
        headline="image_auroc",
    ),
}
