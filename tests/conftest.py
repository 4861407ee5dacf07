import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tfdefect.core.runtime import load_tensorflow
from tfdefect.synthetic import write_dataset

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(Path(__file__).parent / "no-weights")}
load_tensorflow(training=True)
gc.set_threshold(100_000)  # tracing makes objects by the million


@pytest.fixture(scope="session")
def parts(tmp_path_factory):
    """The same 40 small parts with each kind of label."""
    folder = tmp_path_factory.mktemp("parts")
    return write_dataset(folder, images=40, size=(64, 64), defects=("scratch", "stain"), defect_size=18)


@pytest.fixture(scope="session")
def serve():
    """A function from a SavedModel folder to the loopback URL that serves it."""
    script = Path(__file__).parent / "export" / "session_server.py"
    with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def start(folder):
            print(folder, file=server.stdin, flush=True)
            return server.stdout.readline().strip()

        yield start
        server.kill()
