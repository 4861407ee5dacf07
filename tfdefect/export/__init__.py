"""Exports of a run. A format is a module with a `FORMAT`, which `proving.export` runs before anything is written."""

FORMATS = {"tflite": "tfdefect.export.tflite:FORMAT", "savedmodel": "tfdefect.export.savedmodel:FORMAT"}
