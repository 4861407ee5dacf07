"""Read an image, tile it, run a back end, merge, measure and judge. Nothing here imports TensorFlow."""

from tfdefect.inspection.inspector import Inspector
from tfdefect.inspection.judgement import Judgement
from tfdefect.inspection.judging import able_to_fail
from tfdefect.inspection.loading import load
from tfdefect.inspection.predicting import predict, predict_each
from tfdefect.inspection.rules import Rules, read_rules
from tfdefect.inspection.timing import Timing, benchmark

__all__ = [
    "Inspector",
    "Judgement",
    "Rules",
    "Timing",
    "able_to_fail",
    "benchmark",
    "load",
    "predict",
    "predict_each",
    "read_rules",
]
