"""Metrics, threshold calibration and reports. Nothing here needs TensorFlow."""

from tfdefect.evaluation.calibration.fitting import fit_thresholds
from tfdefect.evaluation.calibration.job import calibrate
from tfdefect.evaluation.comparison.job import compare, compare_on
from tfdefect.evaluation.comparison.result import Comparison
from tfdefect.evaluation.conclusion import Conclusion
from tfdefect.evaluation.jobs import evaluate
from tfdefect.evaluation.metrics.scores import quality, selection_score
from tfdefect.evaluation.observation import Observation, observe
from tfdefect.evaluation.report.page import write_report
from tfdefect.evaluation.summary import Evaluation, summarise

__all__ = [
    "Comparison",
    "Conclusion",
    "Evaluation",
    "Observation",
    "calibrate",
    "compare",
    "compare_on",
    "evaluate",
    "fit_thresholds",
    "observe",
    "quality",
    "selection_score",
    "summarise",
    "write_report",
]
