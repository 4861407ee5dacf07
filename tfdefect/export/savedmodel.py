"""Exporting a numbered SavedModel version for TF Serving."""

import re
import shlex
from pathlib import Path

from tfdefect.artifacts.run_folder import SAVED_MODELS
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import atomic
from tfdefect.export.comparison import Exported, Trial, shortfall
from tfdefect.export.savedmodel_backend import SavedModelBackend
from tfdefect.export.source import open_source
from tfdefect.inspection import Inspector, Rules
from tfdefect.models.backend import KerasBackend, load_model


def export_savedmodel(
    run: Path | str,
    out: Path | str | None = None,
    *,
    data: Path | str | None = None,
    rules: Rules | Path | str | None = None,
    max_loss: float = 1.0,
) -> Exported:
    """Write the next free version under `out`. It appears whole and proven, since a server may be polling there."""
    parent = Path(out or SAVED_MODELS / Path(run).resolve().name)
    if parent.is_file() or (parent / "saved_model.pb").exists():
        raise TfdefectError(f"{parent} cannot hold numbered versions. Give --out a model's folder, not a version's.")
    source = open_source(run, data, rules, needs_images=False)
    task = load_model(source.folder)
    from tfdefect.export.signatures import write_saved_model

    versions = [int(each.name) for each in parent.glob("*") if each.name.isdecimal()]
    path = parent / str(max(versions, default=0) + 1)
    with atomic(path) as draft:
        write_saved_model(task, source.spec, draft)
        if not source.validation:
            return Exported(path, notes=serving_commands(parent))
        original = Trial.of(Inspector(source.spec, KerasBackend(task)), source.validation)
        export = Trial.of(Inspector(source.spec, SavedModelBackend(draft)), source.validation)
        if fault := shortfall(original, export, max_loss):
            raise TfdefectError(f"The SavedModel {fault} on the validation images, so nothing was written.")
        return Exported.compare(path, original, source.folder.weights_file, export, draft, serving_commands(parent))


def serving_commands(parent: Path) -> list[str]:
    folder = parent.resolve()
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
