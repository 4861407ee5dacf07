"""Read an image, tile it, run a back end, merge, measure and judge. Nothing here imports TensorFlow."""

from tfdefect.inspection.inspector import Inspector
from tfdefect.inspection.loading import describe, load
from tfdefect.inspection.predicting import predict, predict_each
from tfdefect.inspection.result import Result
from tfdefect.inspection.rules.rule_file import Rules, read_rules
from tfdefect.inspection.timing import Timing, benchmark
from tfdefect.inspection.writers.overlay import draw_overlay

__all__ = [
    "Inspector",
    "Result",
    "Rules",
    "Timing",
    "benchmark",
    "describe",
    "draw_overlay",
    "load",
    "predict",
    "predict_each",
    "read_rules",
]
