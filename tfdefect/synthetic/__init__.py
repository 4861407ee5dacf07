"""Made-up parts, for the demo, the tests and benchmarks."""

from tfdefect.synthetic.labelled_sets import write_dataset

__all__ = ["write_dataset"]
