"""A labelled image beside what the inspector made of it."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace

from tfdefect.core.defects import Defect, Mask
from tfdefect.core.progress import track
from tfdefect.datasets.sample import Sample
from tfdefect.inspection import Inspector
from tfdefect.inspection.result import Result

MANY_IMAGES = 500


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
    def trusted(self) -> bool:
        """Whether the scores decide the verdict: the image was inspected, and the camera check had no doubt."""
        return self.result.findings is not None and not self.result.findings.doubts

    @property
    def candidates(self) -> tuple[Defect, ...]:
        """All that the network found, however weak, strongest first."""
        return self.result.findings.defects if self.result.findings else ()


def observe(inspector: Inspector, samples: Sequence[Sample]) -> list[Observation]:
    """Inspect labelled images exactly as a line would. No pixels are kept."""
    results: Iterable[Result] = track(
        inspector.inspect_all([sample.path for sample in samples]), "Inspecting", len(samples)
    )
    if len(samples) > MANY_IMAGES:
        results = map(_compact, results)
    return [Observation(sample, result) for sample, result in zip(samples, results, strict=True)]


def _compact(result: Result) -> Result:
    """Replace masks that are made on demand, each of which holds on to a map of floats, with their few bytes."""

    def plain(defects: tuple[Defect, ...]) -> tuple[Defect, ...]:
        return tuple(replace(each, mask=each.mask and Mask(*astuple(each.mask))) for each in defects)

    findings = result.findings and replace(result.findings, defects=plain(result.findings.defects))
    return replace(result, defects=plain(result.defects), findings=findings)


def all_classes(observations: Sequence[Observation], known: Sequence[str]) -> list[str]:
    """The model's classes, then those that only the labels have."""
    labelled = {defect.label for observation in observations for defect in observation.sample.defects}
    return [*known, *sorted(labelled - set(known))]


def labelled_with(observations: Sequence[Observation], shape: str) -> list[Observation]:
    """The images whose defects all have a `box` or a `mask`; none if that leaves no defect to score against."""
    usable = [each for each in observations if all(getattr(defect, shape) for defect in each.sample.defects)]
    return usable if any(each.defective for each in usable) else []
