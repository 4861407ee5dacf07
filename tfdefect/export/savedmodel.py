"""Numbered SavedModel versions for TF Serving. Each appears whole and proven, since a server may be polling."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from tfdefect.artifacts.run_folder import SAVED_MODELS
from tfdefect.core.errors import TfdefectError
from tfdefect.export.proving import Format
from tfdefect.export.source import Source


def _next_version(out: Path | None, name: str, precision: str) -> tuple[Path, Path]:
    parent = out or SAVED_MODELS / name
    if parent.is_file() or (parent / "saved_model.pb").exists():
        raise TfdefectError(f"{parent} cannot hold numbered versions. Give --out a model's folder, not a version's.")
    newest = max((each.name for each in parent.glob("*") if each.name.isdecimal()), key=int, default="0")
    return parent / str(int(newest) + 1), parent / newest


def _drafts(source: Source, precision: str, max_loss: float, draft: Path) -> Iterator[list[str]]:
    from tfdefect.export.signatures import write_saved_model

    write_saved_model(source.model, source.spec, draft)
    yield []


def _commands(version: Path) -> list[str]:
    folder = version.parent.resolve()
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.name).strip("-.") or "inspector"
    url, mount = f"http://localhost:8501/v1/models/{name}", shlex.quote(f"{folder}:/models/{name}:ro")
    body = '{"signature_name": "encoded", "instances": [{"b64": "%s"}]}'
    return [
        "Serve it:",
        f"  docker run --rm -p 127.0.0.1:8501:8501 -v {mount} -e MODEL_NAME={name} tensorflow/serving",
        "Call it:",
        f"  printf '{body}' \"$(base64 < part.png | tr -d '\\n')\" | curl -d @- {url}:predict",
        f"  tfdefect predict {url} part.png",
    ]


FORMAT = Format(("float32",), _next_version, _drafts, usage=_commands)
export_savedmodel = FORMAT.export
