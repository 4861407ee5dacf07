"""What a network is trained to do: its targets, its losses, and the decoding of its raw outputs."""

from tfdefect.recipes import Recipe
from tfdefect.spec import Spec
from tfdefect.tasks.classify import Classify
from tfdefect.tasks.detect import Detect
from tfdefect.tasks.instances import Instances
from tfdefect.tasks.segment import Segment
from tfdefect.tasks.task import Task

TASKS: dict[str, type[Task]] = {"classify": Classify, "segment": Segment, "detect": Detect, "instances": Instances}


def make_task(recipe: Recipe, spec: Spec) -> Task:
    """Build the recipe's network, with fresh weights, inside its task."""
    return TASKS[spec.task](recipe, spec)
