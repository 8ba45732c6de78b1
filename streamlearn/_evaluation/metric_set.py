"""The running metrics of a model and of the naive baselines, overall, recent and by key."""

from collections.abc import Sequence
from typing import TypeVar, cast

import numpy as np

from streamlearn._arrays import Floats, Indices
from streamlearn._evaluation.metrics import METRICS
from streamlearn._evaluation.metrics.metric import MainMetric, Metric, ratio
from streamlearn._evaluation.recent import RecentMeans
from streamlearn._evaluation.report import Report, WorstKey
from streamlearn._learner.keys import Eviction
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.tasks import Task
from streamlearn._storage import State, as_count, of_tag

M = TypeVar("M", bound=Metric)

TAG = "metric-set/1"
WORST_KEYS = 5


class MetricSet:
    def __init__(self, task: Task, baselines: tuple[str, ...], window: int, keyed: bool) -> None:
        self._metrics = [metric(task) for metric in METRICS if metric.applies(task)]
        self.main = cast(MainMetric, self._metrics[0])
        self.count = 0
        self._keyed = keyed
        self._baselines = {name: type(self.main)(task) for name in baselines}
        self._recent = RecentMeans(task, self.main.name, window)
        self._by_key = np.zeros((0, 3))  # Weighted scores, weights, labelled events.

    def add(
        self, batch: PredictionBatch, estimates: Floats, evictions: Sequence[Eviction] = ()
    ) -> None:
        for metric in self._metrics:
            metric.add(batch, estimates)
        for metric, naive in zip(
            self._baselines.values(), batch.baseline_predictions.T, strict=True
        ):
            # A baseline has no number to predict before its first label, even if the model has.
            metric.add(batch if metric.task.labels else batch.ignoring(np.isnan(naive)), naive)
        self.count += len(batch)

        if self._keyed:
            self._add_by_key(batch, estimates, evictions)
        if not len(batch):
            return

        window = self._recent.window
        tail, own = PredictionBatch(batch.records[-window:], batch.n_baselines), estimates[-window:]
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self.main.scores(tail.y, own)
        self._recent.add(tail, own, scores, self.count)

    def _add_by_key(
        self, batch: PredictionBatch, estimates: Floats, evictions: Sequence[Eviction]
    ) -> None:
        weights = batch.weights
        scores = self.weighted_scores(batch.y, estimates, weights)
        if (lacking := batch.keys.max(initial=-1) + 1 - len(self._by_key)) > 0:
            self._by_key = np.pad(self._by_key, [(0, lacking), (0, 0)])
        kept: slice | Indices = slice(None)
        if evictions:  # A key that takes another's index starts from nothing.
            since = {each.slot: each.after_event for each in evictions}
            self._by_key[[index for index in since if index < len(self._by_key)]] = 0
            kept = np.flatnonzero(batch.events > [since.get(i, 0) for i in batch.keys.tolist()])
        for column, terms in enumerate((scores, weights, np.ones(len(batch)))):
            with np.errstate(over="ignore", invalid="ignore"):
                np.add.at(self._by_key[:, column], batch.keys[kept], terms[kept])

    def find(self, kind: type[M]) -> M | None:
        return next((metric for metric in self._metrics if isinstance(metric, kind)), None)

    def weighted_scores(self, y: Floats, estimates: Floats, weights: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.where(weights > 0, weights * self.main.scores(y, estimates), 0)

    def extend(self, report: Report, final: bool) -> None:
        report["metrics"] = {}
        for metric in self._metrics:
            report["metrics"] |= metric.values()
        report["recent"] = self._recent.values()
        report["baselines"] = {
            name: {key: own.values()[key] for key in own.baseline_metrics}
            for name, own in self._baselines.items()
        }
        for metric in self._metrics:
            metric.extend(report, final)

    def worst_keys(self, names: list[str]) -> list[WorstKey]:
        scores, weights, events = self._by_key[: len(names)].T
        keys = np.flatnonzero(weights)
        with np.errstate(over="ignore", invalid="ignore"):
            means = scores[keys] / weights[keys] * (1 if self.main.greater_is_better else -1)
        rows = [
            {
                "key": names[key],
                "labelled": int(events[key]),
                self.main.name: ratio(float(scores[key]), float(weights[key])),
            }
            for key in keys[np.argsort(means, kind="stable")[:WORST_KEYS]]
        ]
        return cast(list[WorstKey], rows)

    def state(self) -> State:
        return {
            "tag": TAG,
            "count": self.count,
            "metrics": {metric.tag: metric.arrays for metric in self._metrics},
            "baselines": {name: metric.arrays for name, metric in self._baselines.items()},
            "recent": self._recent.rings,
            "by_key": self._by_key,
        }

    def restore(self, state: State) -> None:
        """A metric that is newer than the file counts from here on."""
        self.count = as_count(of_tag(state, TAG)["count"])
        for metric in self._metrics:
            if metric is self.main or metric.tag in state["metrics"]:
                metric.restore(state["metrics"][metric.tag])
        for name, metric in self._baselines.items():
            metric.restore(state["baselines"][name])
        self._recent.restore(state["recent"], self.count)
        self._by_key = state["by_key"].reshape(-1, 3).copy()
        if not np.isfinite(self._by_key[:, 2]).all():
            raise ValueError("a key's events are not a count")
