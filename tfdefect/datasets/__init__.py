"""Label formats in, one kind of sample out: with checks and splits, and without TensorFlow."""

from tfdefect.datasets.loading import load_dataset
from tfdefect.datasets.options import DataOptions
from tfdefect.datasets.sample import Dataset, Sample
from tfdefect.datasets.summary import Summary, check

__all__ = ["DataOptions", "Dataset", "Sample", "Summary", "check", "load_dataset"]
