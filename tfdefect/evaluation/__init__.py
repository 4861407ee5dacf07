"""Metrics, threshold calibration and reports. Nothing here needs TensorFlow."""

from tfdefect.evaluation.calibration import fit_thresholds
from tfdefect.evaluation.jobs import calibrate, evaluate
from tfdefect.evaluation.observation import Observation, observe
from tfdefect.evaluation.report import write_report
from tfdefect.evaluation.scores import quality, selection_score
from tfdefect.evaluation.summary import Evaluation, summarise

__all__ = [
    "Evaluation",
    "Observation",
    "calibrate",
    "evaluate",
    "fit_thresholds",
    "observe",
    "quality",
    "selection_score",
    "summarise",
    "write_report",
]
