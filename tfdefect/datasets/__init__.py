"""Label formats in, one kind of sample out: with checks and splits, and without TensorFlow."""

from tfdefect.datasets.loading import load_dataset, load_despite_damage
from tfdefect.datasets.options import DataOptions
from tfdefect.datasets.sample import Dataset, Sample
from tfdefect.datasets.sources import Data, data_paths
from tfdefect.datasets.summary import Summary, check

__all__ = [
    "Data",
    "DataOptions",
    "Dataset",
    "Sample",
    "Summary",
    "check",
    "data_paths",
    "load_dataset",
    "load_despite_damage",
]
