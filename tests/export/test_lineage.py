"""Which earlier exports have a calibration to hand on. test_exports.py hands one on."""

import pytest
from msgspec.structs import replace

from tfdefect.artifacts.description import Input, Seen, Spec, Thresholds
from tfdefect.artifacts.model_files import pack_tflite
from tfdefect.core.errors import TfdefectError
from tfdefect.export.lineage import calibration_to_keep, stamped

RUN = Spec(
    network="fake",
    task="classify",
    classes=["stain"],
    input=Input(8, 8, 1),
    thresholds=Thresholds({"stain": 0.5}),
    seen=Seen(["a"], ["b"]),
    weights="run",
)
LIMITED = Thresholds({"stain": 0.7}, {"stain": 0.2}, 0.01, 0.05)
EXPORT = stamped(RUN.with_thresholds(Thresholds({"stain": 0.48})), RUN, calibrated=False)


@pytest.fixture
def keep(tmp_path):
    def ask(earlier, run=RUN):
        (file := tmp_path / "model.tflite").write_bytes(pack_tflite(b"0000TFL3", earlier))
        return calibration_to_keep(file, run)

    return ask


def test_only_what_was_calibrated_after_export_is_kept(keep):
    assert keep(EXPORT) is keep(RUN) is keep(EXPORT, RUN.with_thresholds(LIMITED)) is None
    assert keep(EXPORT.with_thresholds(LIMITED)).thresholds == LIMITED
    assert keep(stamped(RUN.with_thresholds(LIMITED), RUN, calibrated=True)).thresholds == LIMITED


def test_two_calibrations_or_an_unknown_run_stop_the_export(keep):
    with pytest.raises(TfdefectError, match=r"so was the run.*--drop-calibration.*--max-escape 1% --max-overkill 5%"):
        keep(EXPORT.with_thresholds(LIMITED), RUN.with_thresholds(Thresholds({"stain": 0.9})))
    with pytest.raises(TfdefectError, match="too old to say"):
        keep(RUN.with_thresholds(LIMITED))


def test_the_calibration_of_another_run_is_named_as_it_goes(keep, caplog):
    assert keep(EXPORT.with_thresholds(LIMITED), replace(RUN, weights="other")) is None
    assert "another run" in caplog.text and "--max-escape 1%" in caplog.text
