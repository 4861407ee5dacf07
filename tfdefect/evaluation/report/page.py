"""The evaluation as one HTML page that needs no other file and no network."""

from pathlib import Path
from typing import Any

from tfdefect import __version__
from tfdefect.core.errors import TfdefectError
from tfdefect.core.files import write_bytes
from tfdefect.evaluation import text
from tfdefect.evaluation.metrics.rates import percent
from tfdefect.evaluation.report import cases, charts
from tfdefect.evaluation.report.galleries import Exhibit, exhibits
from tfdefect.evaluation.report.sweep import sweep
from tfdefect.evaluation.summary import Evaluation
from tfdefect.tasks import TASKS

MARK = b'<meta name="generator" content="tfdefect'
MOST_PICTURES = {
    "escapes": 600,
    "overkill": 360,
    "review": 96,
    "tolerated": 24,
    "errors": 0,
    "suspects": 24,
    "caught": 24,
}
"""A gallery's further cases are listed by name, which keeps the page to about 10 MB."""


def check_report_path(path: Path) -> None:
    """Only an earlier report may be replaced."""
    if path.exists():
        if not path.is_file():
            raise TfdefectError(f"{path} is a folder. Give the report a file name, such as {path / 'report.html'}.")
        with path.open("rb") as file:
            if (start := file.read(400)) and MARK not in start:
                raise TfdefectError(f"{path} already exists, and is not a tfdefect report. Choose another name.")


def write_report(path: Path | str, evaluation: Evaluation) -> None:
    check_report_path(Path(path))
    write_page(
        Path(path),
        "report.html",
        figures=evaluation,
        spec=evaluation.outcomes.spec,
        task=TASKS[evaluation.outcomes.spec.task],
        sweep=sweep(evaluation.outcomes),
        curves=charts.precision_recall(evaluation),
        sizes=charts.recall_by_size(evaluation),
        galleries=_galleries(evaluation),
    )


def write_page(path: Path, template: str, **values: Any) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "thousands": "{:,}".format}
    page = environment.get_template(template).render(version=__version__, text=text, **values)
    write_bytes(path, page.encode(errors="replace"))


def _galleries(evaluation: Evaluation) -> dict[str, list[Exhibit]]:
    outcomes, task = evaluation.outcomes, TASKS[evaluation.outcomes.spec.task]
    observations = outcomes.observations
    disputable = [each for each, side in zip(observations, outcomes.sides, strict=True) if side != "tolerated"]
    groups = {
        "escapes": cases.escapes(outcomes.bad),
        "overkill": cases.overkills(observations),
        "review": cases.with_verdict(observations, "review"),
        "tolerated": cases.tolerated(outcomes.good),
        "errors": cases.with_verdict(observations, "error"),
        "suspects": cases.suspects(disputable, task.names_classes),
    }
    if not task.names_classes:  # its heat maps are all that shows whether it stops a part for the right reason
        groups["caught"] = cases.with_verdict(outcomes.bad, "fail")
    answer = "Prediction" if task.shapes and task.names_classes else "Heat map"
    titled = {name: [{answer: case} for case in group] for name, group in groups.items()}
    return {"caught": []} | exhibits(titled, MOST_PICTURES, list(evaluation.per_class), observations)
