"""Which of a SavedModel's signatures run its stages, on disk and on a server alike."""

from collections.abc import Container

import numpy as np

from tfdefect.artifacts.description import Spec


def stage_signatures(offered: Container[str]) -> dict[str, str]:
    """By stage. A SavedModel of format version 1 runs them all in one."""
    return {stage: stage for stage in ("inspect", "gate") if stage in offered} or {"inspect": "serving_default"}


def stage_outputs(outputs: dict[str, np.ndarray], signature: str, spec: Spec) -> dict[str, np.ndarray]:
    """A cascade of format version 1 has its gate in the graph, and gives pure background where that skips a tile."""
    if signature == "serving_default" and spec.gate is not None:
        found = outputs["probabilities"][..., 1:].any((1, 2, 3))
        return outputs | {"withheld": np.array(~found, np.float32).reshape(-1, 1)}
    return outputs
