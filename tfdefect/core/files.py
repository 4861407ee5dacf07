"""Writing files and folders so that they appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

STAGING_PREFIX = ".partial-"
SPEC_FILE = "tfdefect.json"
"""The description's name in a run folder, in a SavedModel's assets, and in the ZIP archive that ends a .tflite file."""


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder; it becomes `target` only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=target.parent))
    try:
        draft = staging / target.name
        yield draft
        for path in [draft, *draft.rglob("*")]:
            if path.is_file():
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
        draft.replace(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def write_bytes(target: Path, content: bytes) -> None:
    with atomic(target) as draft:
        draft.write_bytes(content)
