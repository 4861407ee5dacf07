"""Where each kind of model keeps its description. Nothing here needs TensorFlow."""

import hashlib
import io
import zipfile
import zlib
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from tfdefect.artifacts.description import Spec, decode_spec, encode_spec
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import SPEC_FILE, write_bytes

Model = str | Path
"""A run folder, a .tflite file, a SavedModel folder or its parent, or a TF Serving URL."""
Kind = Literal["run", "tflite", "savedmodel"]
TFLITE_MARK = b"TFL3"


def is_url(model: Model) -> bool:
    return str(model).lower().startswith(("http://", "https://"))


def locate(model: Model) -> tuple[Kind, Path]:
    """What a path holds, and the file or folder that is the model."""
    if is_url(model):
        raise TfdefectError(f"{model} is a server, which cannot be changed from here. Give its SavedModel folder.")
    path = Path(model)
    if path.is_file():
        return "tflite", path
    if not path.is_dir():
        raise TfdefectError(f"There is no model at {path}.")
    if (path / SPEC_FILE).is_file() and (path / "weights.npz").is_file():
        return "run", path
    versions = sorted((each for each in path.iterdir() if each.name.isdecimal()), key=lambda each: -int(each.name))
    for folder in path, *versions:
        if (folder / "saved_model.pb").is_file():
            if not (folder / "assets" / SPEC_FILE).is_file():
                raise TfdefectError(f"{folder} was not exported by tfdefect: it lacks assets/{SPEC_FILE}.")
            return "savedmodel", folder
    if (path / SPEC_FILE).is_file():
        decode_spec((path / SPEC_FILE).read_bytes(), path)
    if (path / SPEC_FILE).is_file() or (path / "recipe.toml").is_file():
        raise TfdefectError(f"{path} has no finished weights.npz. If its training was cut short, add --resume to it.")
    raise TfdefectError(
        f"{path} is not a model. Give a run folder, a .tflite file, a SavedModel folder or a TF Serving URL."
    )


def _spec_file(kind: Kind, folder: Path) -> Path:
    return folder / SPEC_FILE if kind == "run" else folder / "assets" / SPEC_FILE


def read_spec(model: Model) -> Spec:
    kind, path = locate(model)
    return unpack_tflite(path)[1] if kind == "tflite" else decode_spec(_spec_file(kind, path).read_bytes(), path)


def write_spec(model: Model, spec: Spec) -> None:
    """Replace a model's description, whole or not at all."""
    kind, path = locate(model)
    if kind == "tflite":
        write_bytes(path.resolve(), pack_tflite(unpack_tflite(path)[0], spec))
    else:
        write_bytes(_spec_file(kind, path), encode_spec(spec))


def pack_tflite(flatbuffer: bytes, spec: Spec) -> bytes:
    """Append the description as a ZIP archive, which LiteRT ignores and any unzip tool reads."""
    description = encode_spec(replace(spec, weights=hashlib.sha256(flatbuffer).hexdigest()))
    packed = io.BytesIO(flatbuffer)
    packed.seek(0, io.SEEK_END)
    with zipfile.ZipFile(packed, "w") as archive:
        entry = zipfile.ZipInfo(SPEC_FILE)
        entry.create_system, entry.external_attr = 3, 0o644 << 16
        archive.writestr(entry, description, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def unpack_tflite(path: Path) -> tuple[bytes, Spec]:
    """A file's flatbuffer and description, checked against each other so that LiteRT never runs damaged weights."""
    with path.open("rb") as file:
        if file.read(8)[4:] != TFLITE_MARK:
            raise TfdefectError(f"{path} is not a .tflite file. For a run or a SavedModel, give its folder.")
        try:
            with zipfile.ZipFile(file) as archive:
                entry = archive.getinfo(SPEC_FILE)
                with archive.open(entry) as member:
                    description = member.read(1 << 28)
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, OSError, ValueError, RuntimeError) as error:
            raise TfdefectError(
                f"{path} has no readable description: it is damaged, cut short, or was not made by `tfdefect export`."
            ) from error
        spec = decode_spec(description, path)
        file.seek(0)
        flatbuffer = file.read(entry.header_offset)
    if hashlib.sha256(flatbuffer).hexdigest() != spec.weights:
        raise TfdefectError(f"{path} is damaged: its network does not match its checksum. Copy or export it again.")
    return flatbuffer, spec
