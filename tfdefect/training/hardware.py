"""Which devices train, and with what arithmetic."""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any

from tfdefect.core.errors import TfdefectError
from tfdefect.models.settings import Recipe


@cache
def has_instructions(*flags: str) -> bool:
    """Whether Linux lists any of these for the processor."""
    info = Path("/proc/cpuinfo")
    return info.exists() and not set(flags).isdisjoint(info.read_text().split())


def cluster() -> tuple[int, bool]:
    """How many machines TF_CONFIG names, and whether this one writes the run."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        jobs = config.get("cluster", {})
        machines = len(jobs.get("chief", [])) + len(jobs.get("worker", []))
        if machines < 2:
            return 1, True
        return machines, (config["task"]["type"], int(config["task"]["index"])) == (
            "chief" if "chief" in jobs else "worker",
            0,
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise TfdefectError(f"TF_CONFIG must be JSON with a cluster and a task ({error!r}).") from error


@cache
def strategy() -> Any:
    """Every machine in TF_CONFIG, else every local GPU, else the CPU (or each logical CPU, if there are several)."""
    import tensorflow as tf

    if cluster()[0] > 1:
        return tf.distribute.MultiWorkerMirroredStrategy()
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy(devices) if len(devices) > 1 else tf.distribute.get_strategy()


def arithmetic(recipe: Recipe) -> tuple[str, bool]:
    """The Keras dtype policy, and whether XLA compiles the step."""
    import tensorflow as tf

    gpus, settings = tf.config.list_physical_devices("GPU"), recipe.train
    if gpus:
        fast = all(
            tf.config.experimental.get_device_details(gpu).get("compute_capability", (0,))[0] >= 8 for gpu in gpus
        )
    else:  # only wide layers gain, and only with bfloat16 instructions
        fast = (recipe.size == "paper" or recipe.network.gains_by_bfloat16()) and has_instructions(
            "avx512_bf16", "amx_bf16"
        )
    policy = settings.precision if settings.precision != "auto" else "mixed_bfloat16" if fast else "float32"
    # Replicas average their batch statistics in mid-step, which XLA cannot compile.
    alone = strategy().num_replicas_in_sync == 1
    return policy, alone and (settings.xla == "on" or (settings.xla == "auto" and bool(gpus)))
