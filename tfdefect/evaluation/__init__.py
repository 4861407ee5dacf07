"""Metrics, threshold calibration and reports. Nothing here needs TensorFlow."""

from tfdefect.evaluation.calibration import fit_thresholds
from tfdefect.evaluation.observation import Observation, observe
from tfdefect.evaluation.scores import quality, selection_score

__all__ = ["Observation", "fit_thresholds", "observe", "quality", "selection_score"]
