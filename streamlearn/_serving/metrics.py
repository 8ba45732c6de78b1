"""The report and the server's own figures, as Prometheus text."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric

from streamlearn._evaluation.report import Report
from streamlearn._serving.durable import DurableModel

BUCKETS = 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5
COUNTS = {
    "events": "Events taken in.",
    "labelled": "Events scored against their labels.",
    "updates": "Changes to the weights.",
    "expired": "Events that waited in vain for a label.",
    "unmatched": "Labels for which no event waited.",
    "repeated": "Joined events and labels that came again.",
    "clipped": "Events with a value that was taken for a spike.",
    "not_learned": "Events that were left out as spikes.",
}
LEVELS = {"pending": "Events waiting for a label.", "keys": "Keys with a model."}


class ServerMetrics:
    def __init__(self, routes: list[str]) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        seconds = Histogram(
            "streamlearn_request_seconds",
            "The time taken to answer.",
            ["route"],
            buckets=BUCKETS,
            registry=self._registry,
        )
        self._seconds = {route: seconds.labels(route) for route in [*routes, "other"]}
        self._answers: Counter[tuple[str, int]] = Counter()

    def count(self, path: str, status: int, seconds: float) -> None:
        route = path if path in self._seconds else "other"
        self._answers[route, status] += 1
        self._seconds[route].observe(seconds)

    def text(self, report: Report, ledger: DurableModel | None) -> bytes:
        answers = CounterMetricFamily(
            "streamlearn_requests", "Answers.", labels=["route", "status"]
        )
        for (route, status), count in self._answers.items():
            answers.add_metric([route, str(status)], count)
        families = [*_of_report(report), *(_of_ledger(ledger) if ledger else ()), answers]
        return generate_latest(_Collected(families)) + generate_latest(self._registry)


@dataclass
class _Collected:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def _of_report(report: Mapping[str, Any]) -> Iterator[Metric]:
    """Users' text stands only in the values of labels, which the library escapes."""
    names = {name: report.get(name) or "" for name in ("model", "solver", "target")}
    yield InfoMetricFamily("streamlearn", "What is served.", value=names)
    for family, texts in (CounterMetricFamily, COUNTS), (GaugeMetricFamily, LEVELS):
        for name in filter(report.__contains__, texts):
            yield family(f"streamlearn_{name}", texts[name], value=report[name])
    yield _gauge("metric", "Over all labels.", {"": report["metrics"]})
    yield _gauge("recent", "Over the last --window labels.", {"": report["recent"]})
    yield _gauge("baseline", "Of the naive predictors.", report["baselines"], "baseline")
    if "drift_alarms" in report:
        last = max(report["drift_alarms"], default=0)
        yield GaugeMetricFamily("streamlearn_last_drift_event", "Of the last alarm.", value=last)


def _gauge(name: str, text: str, groups: Mapping[str, Mapping[str, Any]], *label: str) -> Metric:
    gauge = GaugeMetricFamily(f"streamlearn_{name}", text, labels=["metric", *label])
    for group, figures in groups.items():
        for figure, value in figures.items():
            if value is not None:
                gauge.add_metric([figure, group], value)
    return gauge


def _of_ledger(ledger: DurableModel) -> Iterator[Metric]:
    yield CounterMetricFamily("streamlearn_retries", "Ids learned before.", value=ledger.retries)
    yield CounterMetricFamily("streamlearn_failed_saves", "Of the checkpoint.", ledger.failed_saves)
    yield GaugeMetricFamily("streamlearn_log_bytes", "Not yet in the checkpoint.", ledger.log.size)
