"""The figures that Prometheus collects."""

from collections.abc import Callable
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from tfdefect.inspection.result import Verdict
from tfdefect.line.problems import Problems

SUBJECTS = "records", "model", "watch", "mqtt", "drift"
BUCKETS = 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30


class Metrics:
    def __init__(self, problems: Problems) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        verdicts = Counter("tfdefect_verdicts", "Verdicts given.", ["verdict"], registry=registry)
        self.verdicts = {verdict: verdicts.labels(verdict) for verdict in get_args(Verdict)}
        self.refusals = Counter("tfdefect_refusals", "Requests refused as too many, large or late.", registry=registry)
        self.seconds = Histogram(
            "tfdefect_inspect_seconds", "Time to decode and inspect an image.", buckets=BUCKETS, registry=registry
        )
        faults = Gauge("tfdefect_problem", "1 while /health reports this problem.", ["subject"], registry=registry)

        def lasts(subject: str) -> Callable[[], float]:
            return lambda: subject in problems.current()

        for subject in SUBJECTS:
            faults.labels(subject).set_function(lasts(subject))

    def follow(self, name: str, meaning: str, value: Callable[[], float]) -> None:
        Gauge(f"tfdefect_{name}", meaning, registry=self.registry).set_function(value)
