"""The evaluation as one HTML page that needs no other file and no network."""

import os
from pathlib import Path
from typing import Any

from tfdefect import __version__
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import write_bytes
from tfdefect.core.progress import track
from tfdefect.core.threads import cores, ordered_map
from tfdefect.evaluation import text
from tfdefect.evaluation.metrics.rates import percent
from tfdefect.evaluation.report import cases, charts
from tfdefect.evaluation.report.sweep import sweep
from tfdefect.evaluation.report.thumbnails import draw_case
from tfdefect.evaluation.summary import Evaluation
from tfdefect.tasks import TASKS

MARK = b'<meta name="generator" content="tfdefect'
MOST_PICTURES = {"escapes": 600, "overkill": 360, "review": 24, "errors": 0, "suspects": cases.MOST_SUSPECTS}
"""A gallery's further cases are listed by name, which keeps the page to about 10 MB."""
CASES_ON_PAGE = 24


def check_report_path(path: Path) -> None:
    """Only an earlier report may be replaced."""
    if path.exists():
        if not path.is_file():
            raise TfdefectError(f"{path} is a folder. Give the report a file name, such as {path / 'report.html'}.")
        with path.open("rb") as file:
            if (start := file.read(400)) and MARK not in start:
                raise TfdefectError(f"{path} already exists, and is not a tfdefect report. Choose another name.")


def write_report(path: Path | str, evaluation: Evaluation) -> None:
    import jinja2

    check_report_path(Path(path))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "thousands": "{:,}".format}
    page = environment.get_template("report.html").render(
        figures=evaluation,
        spec=evaluation.outcomes.spec,
        task=TASKS[evaluation.outcomes.spec.task],
        version=__version__,
        text=text,
        sweep=sweep(evaluation.outcomes),
        curves=charts.precision_recall(evaluation),
        sizes=charts.recall_by_size(evaluation),
        galleries=_galleries(evaluation),
        cases_on_page=CASES_ON_PAGE,
    )
    write_bytes(Path(path), page.encode(errors="replace"))


def _galleries(evaluation: Evaluation) -> dict[str, list[dict[str, Any]]]:
    observations, classes = evaluation.outcomes.observations, list(evaluation.per_class)
    groups = {
        "escapes": cases.escapes(observations),
        "overkill": cases.overkills(observations),
        "review": cases.with_verdict(observations, "review"),
        "errors": cases.with_verdict(observations, "error"),
        "suspects": cases.suspects(observations),
    }
    pictured = [case for name, group in groups.items() for case in group[: MOST_PICTURES[name]]]
    side = 224 if len(pictured) <= 300 else 144
    drawn = ordered_map(lambda case: draw_case(case, classes, side), pictured, cores())
    pictures = dict(zip(map(id, pictured), track(drawn, "Drawing the report", len(pictured)), strict=True))
    root = os.path.commonpath([each.sample.path.absolute().parent for each in observations] or [Path.cwd()])
    return {
        name: [
            {
                "name": case.observation.sample.path.absolute().relative_to(root).as_posix(),
                "truth": ", ".join(case.observation.sample.labels) or "clean",
                "verdict": case.observation.result.verdict,
                "remark": case.remark,
                "pictures": pictures.get(id(case)),
            }
            for case in group
        ]
        for name, group in groups.items()
    }
