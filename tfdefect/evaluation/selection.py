"""Which images to score or calibrate on, given those that the model has already seen."""

from collections.abc import Sequence

from tfdefect.artifacts.description import Seen
from tfdefect.core.errors import TfdefectError
from tfdefect.datasets import Dataset, Sample
from tfdefect.evaluation.metrics.rates import counted

SPLITS = ("test", "val", "train", "all")


def check_split(split: str) -> None:
    if split not in SPLITS:
        raise TfdefectError(f"The split must be one of {', '.join(SPLITS)}, but is {split!r}.")


def images_to_score(dataset: Dataset, seen: Seen, split: str) -> tuple[list[Sample], list[str]]:
    """The images and notes on the choice. Only `train` and `all` keep images that the model was trained on."""
    samples, notes = _members(dataset, seen, split)
    if split in ("val", "test"):
        samples = _untrained(dataset, samples, seen, notes, "To score them anyway, pass --split all.")
    if split == "test":
        tuned = set(seen.tuned)
        new = [sample for sample in samples if sample.digest not in tuned]
        if 0 < len(new) < len(samples):
            notes.append(f"Left out {counted(len(samples) - len(new), 'image')} that chose the weights or thresholds.")
            samples = new
    return samples, notes


def familiar_parts(chosen: Sequence[Sample], trained_on: Sequence[Sample]) -> list[str]:
    """A note, if unseen photos show parts of which others trained a model."""
    parts, digests = {each.part for each in trained_on if each.part}, {each.digest for each in trained_on}
    count = sum(each.part in parts and each.digest not in digests for each in chosen)
    return [f"The parts in {counted(count, 'image')} were trained on from other photos, which flatters."] * bool(count)


def with_digests(samples: Sequence[Sample], digests: Sequence[str]) -> list[Sample]:
    wanted = set(digests)
    return [sample for sample in samples if sample.digest in wanted]


def images_to_calibrate(dataset: Dataset, seen: Seen, split: str) -> tuple[list[Sample], list[str]]:
    samples, notes = _members(dataset, seen, split)
    fix = "Their scores are too good to set a threshold by: calibrate on other images."
    return _untrained(dataset, samples, seen, notes, fix), notes


def spread(samples: Sequence[Sample], count: int) -> list[Sample]:
    """At most `count` samples, taken evenly from every class."""
    ordered = sorted(samples, key=lambda sample: (sample.labels, sample.digest))
    return list(samples) if len(samples) <= count else [ordered[i * len(ordered) // count] for i in range(count)]


def _members(dataset: Dataset, seen: Seen, split: str) -> tuple[list[Sample], list[str]]:
    """Where the files define no such split, go by what the model saw: a seeded draw need not repeat training's."""
    if split == "all" or split in dataset.own_splits:
        samples = [sample for sample in dataset.samples if split in ("all", sample.split)]
        if not samples:
            raise TfdefectError(f"{dataset.root} has no {split} images. Choose another --split.")
        return samples, []
    if split == "test":
        return dataset.samples, ["The data has no test split of its own, so all its images are considered."]
    if known := with_digests(dataset.samples, seen.trained if split == "train" else seen.tuned):
        role = "that the model was trained on" if split == "train" else "that the model was tuned on"
        return known, [f"The data has no {split} split of its own, so the images {role} are used."]
    if split == "train":
        raise TfdefectError(f"{dataset.root} has no train split, and the model was trained on none of its images.")
    kept_back = "test" if "test" in dataset.own_splits else None
    samples = [sample for sample in dataset.samples if sample.split != kept_back]
    if not samples:
        raise TfdefectError(f"{dataset.root} has only test images. To use those, pass --split test.")
    which = "those outside its test split" if kept_back else "all its images"
    return samples, [f"The data has no val split of its own, so {which} are considered."]


def _untrained(dataset: Dataset, samples: Sequence[Sample], seen: Seen, notes: list[str], fix: str) -> list[Sample]:
    trained = set(seen.trained)
    kept = [sample for sample in samples if sample.digest not in trained]
    if not kept:
        raise TfdefectError(
            f"The model was trained on all {counted(len(samples), 'image')} chosen from {dataset.root}. {fix}"
        )
    if len(kept) < len(samples):
        notes.append(f"Left out {counted(len(samples) - len(kept), 'image')} that the model was trained on.")
    return kept
