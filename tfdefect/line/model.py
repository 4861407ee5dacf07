"""The model in force, which follows its files."""

import logging
import re
import tomllib
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tfdefect.artifacts import model_files
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import SPEC_FILE
from tfdefect.inspection import Inspector, load
from tfdefect.inspection.tiling import run_frames
from tfdefect.line.problems import Problems, cause

logger = logging.getLogger(__name__)


class LiveModel:
    def __init__(self, model: model_files.Model, rules: Path | str | None, threads: int | None) -> None:
        self.name, self._rules, self._threads = str(model), rules and Path(rules), threads
        self.shown = re.sub("//[^/]*@", "//", self.name)
        """Its name without a password."""
        self._tried = self._seen = self._state()
        self._loaded = self._load()

    @property
    def inspector(self) -> Inspector:
        """A verdict takes it once, and so never mixes two models."""
        return self._loaded

    def refresh(self, problems: Problems) -> None:
        """Take up files that have changed and then rested since the last call: half a rules file may be valid too."""
        before, self._seen = self._seen, self._state()
        if self._seen != before or self._seen == self._tried:
            return
        try:
            inspector = self._load()
        except Exception as error:
            text = f"The new model or rules cannot be used, so the old ones stay in force: {cause(error)}."
            problems.report("model", text)
        else:
            if self._state() != self._seen:
                return
            self._loaded = inspector
            problems.report("model", None)
            logger.info(f"Took up {self.shown}, as the inspector {inspector.identity}.")
        self._tried = self._seen

    def _load(self) -> Inspector:
        """A first frame proves that the network runs, and spares the first part the wait."""
        inspector = load(self.name, self._rules or None, self._threads)
        spec, size = replace(inspector.spec, gate=None), inspector.spec.input
        frame = np.ones((size.height, size.width, size.channels), np.uint8 if size.bits == 8 else np.uint16)
        run_frames(inspector.backend, spec, [frame << (size.bits - 1)])
        return inspector

    def _state(self) -> list[object]:
        files = []
        if self._rules:
            files.append(self._rules)
            with suppress(OSError, ValueError, AttributeError):  # loading says what is wrong
                names = tomllib.loads(self._rules.read_text("utf-8-sig")).get("regions", {}).values()
                files += [self._rules.parent / name.replace("\\", "/") for name in names if isinstance(name, str)]
        if not model_files.is_url(self.name):  # an inspector follows a server's versions by itself
            with suppress(OSError, TfdefectError):
                path = model_files.locate(self.name)[1]
                parts = SPEC_FILE, "weights.npz", "saved_model.pb", f"assets/{SPEC_FILE}"
                files += [path] if path.is_file() else [*(path / part for part in parts), *path.glob("variables/*")]
        state: list[object] = []
        for file in files:
            with suppress(OSError):
                facts = file.stat()
                state.append((file, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns))
        return state
