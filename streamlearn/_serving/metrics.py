"""The report and the server's own counts, as Prometheus text."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric

from streamlearn._evaluation.report import Report
from streamlearn._serving.durable import DurableModel
from streamlearn._serving.scorer import ReadOnlyModel

BUCKETS = 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5
COUNTERS = {
    "evicted": "Keys that gave up their model.",
    "events": "Events taken in.",
    "labelled": "Events whose labels have come.",
    "warm_up": "Labelled events that came before any label, and are not scored.",
    "updates": "Changes to the weights.",
    "expired": "Events whose label never came.",
    "unmatched": "Labels for which no event waited.",
    "early": "Those of them whose event came later.",
    "defaulted": "Events that took the default label.",
    "repeated": "Joined events and labels that came again.",
    "clipped": "Events with a value that was clipped as an outlier.",
    "not_learned": "Events that were left out as outliers.",
}
GAUGES = {"pending": "Events waiting for a label.", "keys": "Keys with a model."}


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
        self._responses: Counter[tuple[str, int]] = Counter()

    def count(self, path: str, status: int, seconds: float) -> None:
        route = path if path in self._seconds else "other"
        self._responses[route, status] += 1
        self._seconds[route].observe(seconds)

    def text(self, report: Report, model: DurableModel | ReadOnlyModel) -> bytes:
        responses = CounterMetricFamily(
            "streamlearn_requests", "Responses.", labels=["route", "status"]
        )
        for (route, status), count in self._responses.items():
            responses.add_metric([route, str(status)], count)
        durability = _of_durable(model) if isinstance(model, DurableModel) else _of_reader(model)
        families = [*_of_report(report), *_of_model(model), *durability, responses]
        return generate_latest(_Collected(families)) + generate_latest(self._registry)


@dataclass
class _Collected:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def _of_report(report: Mapping[str, Any]) -> Iterator[Metric]:
    """Users' text stands only in the values of labels, which the library escapes."""
    names = {name: report.get(name) or "" for name in ("model", "solver", "target")}
    if "early" in report:  # These have left the report's count, but a counter must never fall.
        report = {**report, "unmatched": report["unmatched"] + report["early"]}
    yield InfoMetricFamily("streamlearn", "What is served.", value=names)
    for family, texts in (CounterMetricFamily, COUNTERS), (GaugeMetricFamily, GAUGES):
        for name in filter(report.__contains__, texts):
            yield family(f"streamlearn_{name}", texts[name], value=report[name])
    yield _gauge("metric", "Over all labels.", {"": report["metrics"]})
    yield _gauge("recent", "Over the last --window labels.", {"": report["recent"]})
    yield _gauge("baseline", "Of the naive predictors.", report["baselines"], "baseline")
    lag = GaugeMetricFamily("streamlearn_kafka_lag", "Messages not yet read.", labels=["topic"])
    for topic, count in report.get("lag", {}).items():
        lag.add_metric([topic], count)
    yield lag
    if "drift_alarms" in report:
        last = max(report["drift_alarms"], default=0)
        yield GaugeMetricFamily("streamlearn_last_drift_event", "Of the last alarm.", value=last)


def _gauge(name: str, text: str, groups: Mapping[str, Mapping[str, Any]], *label: str) -> Metric:
    gauge = GaugeMetricFamily(f"streamlearn_{name}", text, labels=["metric", *label])
    for group, values in groups.items():
        for metric, value in values.items():
            if value is not None:
                gauge.add_metric([metric, group], value)
    return gauge


def _of_model(model: DurableModel | ReadOnlyModel) -> Iterator[Metric]:
    learner, age = model.scorer.learner, max(0, time.time() - model.saved_at)
    yield GaugeMetricFamily("streamlearn_model_age_seconds", "Since its checkpoint was saved.", age)
    yield GaugeMetricFamily("streamlearn_model_events", "That it has learned.", learner.events)
    labels = ["column", "stage"]
    missing = CounterMetricFamily("streamlearn_missing", "Empty cells.", labels=labels)
    unseen = CounterMetricFamily("streamlearn_unseen", "Categories with no weight.", labels=labels)
    learned = model.scorer.validation.columns
    for stage, counts in ("learn", learned), ("predict", model.scored):
        gaps = counts.missing(learner, learned)
        for family, by_column in (missing, gaps), (unseen, counts.unseen):
            for column, count in by_column.items():
                family.add_metric([column, stage], count)
    yield from (missing, unseen)


def _of_reader(model: ReadOnlyModel) -> Iterator[Metric]:
    text = "Checkpoints that could not be read."
    yield CounterMetricFamily("streamlearn_failed_reloads", text, model.failed_reloads)


def _of_durable(model: DurableModel) -> Iterator[Metric]:
    yield CounterMetricFamily("streamlearn_retries", "Ids learned before.", value=model.retries)
    yield CounterMetricFamily("streamlearn_failed_saves", "Of the checkpoint.", model.failed_saves)
    yield GaugeMetricFamily("streamlearn_log_bytes", "Not yet in the checkpoint.", model.log.size)
