"""What every export starts from: a finished run, its rules and its images. Needs no TensorFlow."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from tfdefect.artifacts.description import Spec
from tfdefect.artifacts.run_folder import RunFolder
from tfdefect.core.errors import TfdefectError
from tfdefect.core.runtime import require_tensorflow
from tfdefect.datasets import load_dataset
from tfdefect.datasets.sample import Sample
from tfdefect.datasets.sources import Data, data_paths
from tfdefect.evaluation.selection import spread
from tfdefect.inspection import Rules, read_rules
from tfdefect.models.backend import load_model
from tfdefect.models.recipe import stored_recipe
from tfdefect.tasks import TASKS
from tfdefect.training.planning.inheritance import earlier_samples

if TYPE_CHECKING:
    from tfdefect.models.model import Model

logger = logging.getLogger(__name__)
MOST_COMPARED = 1000


@dataclass(frozen=True)
class Source:
    folder: RunFolder
    spec: Spec
    samples: list[Sample]
    """Empty if the images have moved and the export can do without them."""

    @cached_property
    def model(self) -> "Model":
        return load_model(self.folder)

    def among(self, digests: list[str]) -> list[Sample]:
        wanted = set(digests)
        return [sample for sample in self.samples if sample.digest in wanted]

    @property
    def validation(self) -> list[Sample]:
        """The images that the run was tuned on; in other data, its validation split."""
        trained = set(self.spec.seen.trained)
        others = [sample for sample in self.samples if sample.split == "val" and sample.digest not in trained]
        return spread(self.among(self.spec.seen.tuned) or others, MOST_COMPARED)

    @property
    def training(self) -> list[Sample]:
        return self.among(self.spec.seen.trained) or [sample for sample in self.samples if sample.split == "train"]


def open_source(run: Path | str, data: Data | None, rules: Rules | Path | str | None, needs_images: bool) -> Source:
    require_tensorflow("Exporting")
    folder = RunFolder(run)
    spec, recipe = folder.spec(), stored_recipe(folder)
    if rules is not None:
        rules = rules if isinstance(rules, Rules) else read_rules(rules)
        rules.check(spec)
        spec = msgspec.structs.replace(spec, rules=rules.stored())
    origin = folder.origin()
    paths = data_paths(data or origin.data)
    if not data and (gone := [path for path in paths if not path.exists()]):
        moved = f"The run's images are no longer at {gone[0]}; give the place of each of its folders with --data."
        if needs_images:
            raise TfdefectError(f"{moved} This precision needs them.")
        logger.warning("%s Without them the export is not scored.", moved)
        return Source(folder, spec, [])
    samples = load_dataset(paths, recipe.data, recipe.seed).samples
    if origin.parent:
        wanted = {*spec.seen.trained, *spec.seen.tuned} - {sample.digest for sample in samples}
        earlier = reversed(earlier_samples(RunFolder(origin.parent)))  # so that the newest labels win
        samples = [*samples, *{each.digest: each for each in earlier if each.digest in wanted}.values()]
    source, place = Source(folder, spec, samples), ", ".join(map(str, paths))
    if not source.validation:
        raise TfdefectError(f"{place} lacks validation images.")
    known = [sample for sample in source.training if sample.defects and set(sample.labels) <= set(spec.classes)]
    if needs_images and not (known if TASKS[spec.task].names_classes else source.training):
        raise TfdefectError(
            f"{place} lacks the training images from which int8 takes its ranges, with the model's defects if it has "
            "any. Give each folder that the run learnt from with --data."
        )
    return source
