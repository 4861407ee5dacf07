"""Fitting what a finished network still needs: its thresholds and, for a cascade, its gate. Needs no TensorFlow."""

from collections.abc import Sequence

from msgspec.structs import replace

from tfdefect.artifacts.description import Spec, Thresholds
from tfdefect.datasets.sample import Sample
from tfdefect.evaluation.calibration.fitting import fit_thresholds
from tfdefect.evaluation.observation import Observation, observe
from tfdefect.inspection import Inspector
from tfdefect.inspection.rules.rule_file import parse_rules
from tfdefect.tasks.peaks import NOTICEABLE


def observe_fully(inspector: Inspector, samples: Sequence[Sample]) -> list[Observation]:
    """With all that a lower threshold could reach. The verdicts are not the inspector's: judge the findings again."""
    spec, rules = inspector.spec, inspector.rules
    if rules.classes or rules.regions:  # else each class's strongest candidate decides, and that is always found
        spec = replace(spec, thresholds=Thresholds(dict.fromkeys(spec.classes, NOTICEABLE)))
    return observe(inspector.with_spec(replace(spec, gate=spec.gate and 0.0)), samples)


def refit(inspector: Inspector, samples: Sequence[Sample], observations: Sequence[Observation] = ()) -> Spec:
    """The inspector's description, refitted on `samples` to the aim and under the rules that its thresholds record.

    `observations` of those samples, made without a gate, save inspecting them again.
    """
    spec = replace(inspector.spec, gate=0.0 if "gate" in inspector.backend.stages else None)
    aim = spec.thresholds
    rules = inspector.rules if aim.rules is None else parse_rules(aim.rules, "The rules of the model's calibration")
    observations = observations or observe_fully(Inspector(spec, inspector.backend, rules, inspector.threads), samples)
    fitted = fit_thresholds(observations, spec, aim.max_escape, aim.max_overkill, aim.escape_cost, rules)
    return spec.with_thresholds(replace(fitted, rules=aim.rules))
