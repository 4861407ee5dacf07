"""Fitting what a finished network still needs: its thresholds and, for a cascade, its gate. Needs no TensorFlow."""

from collections.abc import Sequence

from msgspec.structs import replace

from tfdefect.artifacts.description import Spec
from tfdefect.datasets.sample import Sample
from tfdefect.evaluation import Observation, fit_thresholds, observe
from tfdefect.inspection import Inspector


def refit(inspector: Inspector, samples: Sequence[Sample], observations: Sequence[Observation] = ()) -> Spec:
    """The inspector's description, refitted on `samples` to the aim that its thresholds record.

    `observations` of those samples, made without a gate, save inspecting them again.
    """
    spec = replace(inspector.spec, gate=0.0 if "gate" in inspector.backend.stages else None)
    aim, observations = spec.thresholds, observations or observe(inspector.with_spec(spec), samples)
    return spec.with_thresholds(fit_thresholds(observations, spec, aim.max_escape, aim.max_overkill, aim.escape_cost))
