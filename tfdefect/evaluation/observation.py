"""A labelled image beside what the inspector made of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfdefect.datasets.sample import Sample
from tfdefect.defects import Defect
from tfdefect.inspection import Inspector
from tfdefect.inspection.result import Result
from tfdefect.progress import track


@dataclass(frozen=True, slots=True)
class Observation:
    sample: Sample
    result: Result

    @property
    def defective(self) -> bool:
        return bool(self.sample.defects)

    @property
    def inspected(self) -> bool:
        return self.result.findings is not None

    @property
    def candidates(self) -> tuple[Defect, ...]:
        """All that the network found, however weak, strongest first."""
        return self.result.findings.defects if self.result.findings else ()


def observe(inspector: Inspector, samples: Sequence[Sample]) -> list[Observation]:
    """Inspect labelled images exactly as a line would. No pixels are kept."""
    results = track(inspector.inspect_all([sample.path for sample in samples]), "Inspecting", len(samples))
    return [Observation(sample, result) for sample, result in zip(samples, results, strict=True)]


def all_classes(observations: Sequence[Observation], known: Sequence[str]) -> list[str]:
    """The model's classes, then those that only the labels have."""
    labelled = {defect.label for observation in observations for defect in observation.sample.defects}
    return [*known, *sorted(labelled - set(known))]


def labelled_with(observations: Sequence[Observation], shape: str) -> list[Observation]:
    """The images whose defects all have a `box` or a `mask`; none if that leaves no defect to score against."""
    usable = [each for each in observations if all(getattr(defect, shape) for defect in each.sample.defects)]
    return usable if any(each.defective for each in usable) else []
