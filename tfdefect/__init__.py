"""From labelled photos to a pass/fail surface-defect inspector."""

__version__ = "0.1.0"
