"""Writing files and folders so that they appear whole or not at all."""

import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

STAGING_PREFIX = ".partial-"
SPEC_FILE = "tfdefect.json"
"""The description's name in a run folder, in a SavedModel's assets, and in the ZIP archive that ends a .tflite file."""
STALE_SECONDS = 3600
"""A staging folder in which nothing has changed for this long was left by a process that was killed."""
_STAGING = re.compile(re.escape(STAGING_PREFIX) + r"[a-z0-9_]{8}")
_PLAIN = re.compile(r"[\w ./\\:~+()-]*", re.ASCII)


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder; it becomes `target` only if the block succeeds.

    A file that is replaced keeps its owner and its mode.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    remove_stale(target.parent)
    # Not mkdtemp: on Windows, what is made in its folders stays closed to every other user.
    staging = target.parent / (STAGING_PREFIX + secrets.token_hex(4))
    draft = staging / target.name
    with naming(target, staging):
        staging.mkdir()
        try:
            if target.is_file() and os.name == "posix":  # the draft of a private file is private too
                staging.chmod(0o700)
            yield draft
            for path in [draft, *draft.rglob("*")]:
                if path.is_file():
                    with path.open("r+b") as file:
                        os.fsync(file.fileno())
            if target.is_file():
                _copy_access(target, draft)
            draft.replace(target)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def write_bytes(target: Path, content: bytes) -> None:
    with atomic(target) as draft:
        draft.write_bytes(content)


@contextmanager
def naming(target: Path, staging: Path | None = None) -> Iterator[None]:
    """Make an error name `target` where it names a draft, or no file, as that of a full disk does."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or (staging and str(error.filename).startswith(str(staging)))):
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise


def _copy_access(old: Path, new: Path) -> None:
    status = old.stat()
    if hasattr(os, "chown"):
        for owner in status.st_uid, -1:  # only root may give a file away, but a member may keep its group
            with suppress(OSError):
                os.chown(new, owner, status.st_gid)
                break
    with suppress(OSError):  # some network shares have no modes
        shutil.copymode(old, new)


@lru_cache(maxsize=1024)
def remove_stale(folder: Path) -> None:
    """Once for each folder, since listing it for every file would make a large one slow to fill."""
    for staging in folder.glob(f"{STAGING_PREFIX}*"):
        with suppress(OSError):
            changed = max(path.lstat().st_mtime for path in [staging, *staging.rglob("*")])
            if _STAGING.fullmatch(staging.name) and time.time() - changed > STALE_SECONDS:
                shutil.rmtree(staging)


@contextmanager
def plain_path(folder: Path, writing: bool = False) -> Iterator[Path]:
    """Yield `folder`, or a stand-in for it if TensorFlow would misread its name.

    TensorFlow takes brackets for a pattern, and on Windows it cannot open every name that is not ASCII.
    """
    if _PLAIN.fullmatch(str(folder.absolute())):
        yield folder
        return
    # On Windows the temporary folder is named after the user, and the public one is not.
    places = tempfile.gettempdir(), os.environ.get("PUBLIC")
    with tempfile.TemporaryDirectory(dir=next((p for p in places if p and _PLAIN.fullmatch(p)), None)) as temporary:
        stand_in = Path(temporary, "model")
        if not writing:
            shutil.copytree(folder, stand_in)
        yield stand_in
        if writing:
            shutil.copytree(stand_in, folder, dirs_exist_ok=True)
