"""What a network is trained to do: its targets, its losses, and the decoding of its raw outputs."""

from tfdefect.artifacts.description import Spec
from tfdefect.models.light_guide.model import Instances
from tfdefect.models.model import Model
from tfdefect.models.recipe import Recipe
from tfdefect.models.ring.model import Detect
from tfdefect.models.segmenter import Segment
from tfdefect.models.steel.model import Classify

MODELS: dict[str, type[Model]] = {"classify": Classify, "segment": Segment, "detect": Detect, "instances": Instances}


def build_model(recipe: Recipe, spec: Spec) -> Model:
    """Build the recipe's network, with fresh weights, inside its task."""
    return MODELS[spec.task](recipe, spec)
