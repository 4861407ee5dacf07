"""A run folder: plain data, written so that a kill at any moment leaves it usable. Needs no TensorFlow."""

import hashlib
import io
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from tfdefect.artifacts.description import Spec, decode_spec, encode_spec
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import SPEC_FILE, STAGING_PREFIX, write_bytes

SAVED_MODELS = Path("saved_models")
LOCK = ".lock"


class Origin(msgspec.Struct):
    """What a run started from."""

    data: str | list[str]
    parent: str
    notes: list[str]
    spec: Spec
    keeps_network: bool = True
    keeps_memory: bool = False
    """Which of the parent's weights it takes."""


class RunFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.recipe_file, self.origin_file = self.path / "recipe.toml", self.path / "origin.json"
        self.checkpoint_file, self.weights_file = self.path / "checkpoint.npz", self.path / "weights.npz"
        self.spec_file, self.report_file = self.path / SPEC_FILE, self.path / "report.html"

    @property
    def started(self) -> bool:
        return self.recipe_file.is_file() and self.origin_file.is_file()

    @property
    def finished(self) -> bool:
        return self.spec_file.is_file() and self.weights_file.is_file()

    def check_unused(self) -> None:
        """Refuse a path that holds anything but what a run killed in its first moment leaves."""
        if not self.path.exists():
            return
        leftovers = (LOCK, STAGING_PREFIX, self.origin_file.name)
        if self.path.is_file() or any(not each.name.startswith(leftovers) for each in self.path.iterdir()):
            resume = ", or add --resume to finish it" if self.started and not self.finished else ""
            raise TfdefectError(f"{self.path} already exists. Choose another folder with --out{resume}.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops this lock when its process dies, so a kill never leaves the run locked."""
        from filelock import FileLock, Timeout

        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise TfdefectError(f"Another command is writing {self.path}.") from None
        try:
            yield
        finally:
            lock.release()

    def start(self, recipe: msgspec.Struct, origin: Origin) -> None:
        write_bytes(self.origin_file, msgspec.json.encode(origin))
        write_bytes(self.recipe_file, msgspec.toml.encode(recipe))

    def abandon(self) -> None:
        """Undo `start`, so that a command that failed before it learnt anything can be mended and run again."""
        shutil.rmtree(self.path / "logs", ignore_errors=True)
        for file in self.recipe_file, self.origin_file, self.path / "history.csv", self.path / LOCK:
            file.unlink(missing_ok=True)
        with suppress(OSError):
            self.path.rmdir()

    def finish(self, spec: Spec) -> None:
        for leftover in self.path.glob(f"{STAGING_PREFIX}*"):
            shutil.rmtree(leftover, ignore_errors=True)
        write_bytes(self.spec_file, encode_spec(spec))
        self.checkpoint_file.unlink(missing_ok=True)

    def save_weights(self, weights: Mapping[str, np.ndarray], spec: Spec) -> Spec:
        content = pack_arrays(weights)
        write_bytes(self.weights_file, content)
        return replace(spec, weights=hashlib.sha256(content).hexdigest())

    def spec(self) -> Spec:
        if not self.finished:
            state = "is not finished; train with --resume" if self.started else "is not a run folder"
            raise TfdefectError(f"{self.path} {state}.")
        return decode_spec(self.spec_file.read_bytes(), self.path)

    def origin(self) -> Origin:
        try:
            origin = msgspec.json.decode(self.origin_file.read_bytes(), type=Origin)
        except msgspec.DecodeError as error:
            raise TfdefectError(f"{self.origin_file} is damaged ({error}).") from error
        decode_spec(encode_spec(origin.spec), self.path)
        return origin

    def weights(self) -> dict[str, np.ndarray]:
        if hashlib.sha256(self.weights_file.read_bytes()).hexdigest() != self.spec().weights:
            raise TfdefectError(f"{self.weights_file} is damaged: it does not match the run's checksum.")
        return read_arrays(self.weights_file)


def pack_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    """An .npz file without time stamps, so that equal weights have equal checksums."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return content.getvalue()


def read_arrays(file: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise TfdefectError(f"{file} is damaged ({error}).") from error
