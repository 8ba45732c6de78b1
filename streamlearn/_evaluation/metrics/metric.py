"""The base classes of metrics."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

from streamlearn._arrays import Floats
from streamlearn._evaluation.report import MetricValues, Report
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.tasks import Task
from streamlearn._storage import State


class Metric(ABC):
    """All its state is in `arrays`, and must not depend on how events are split into blocks."""

    tag: ClassVar[str]
    arrays: dict[str, Floats]

    def __init__(self, task: Task) -> None:
        self.task = task

    @staticmethod
    @abstractmethod
    def applies(task: Task) -> bool: ...

    @abstractmethod
    def add(self, batch: PredictionBatch, estimates: Floats) -> None:
        """Count labelled events, given the ŷ of each."""

    @abstractmethod
    def values(self) -> MetricValues:
        """Return what goes under `metrics` in a report."""

    def extend(self, report: Report, final: bool) -> None:  # noqa: B027
        """Add any other fields to a report."""

    def restore(self, state: State) -> None:
        for name, array in self.arrays.items():
            array[:] = state[name].reshape(array.shape)


class MainMetric(Metric):
    """A mean over events, which is also kept over the window, by key and for the baselines."""

    name: ClassVar[str]
    greater_is_better: ClassVar[bool]
    baseline_metrics: ClassVar[tuple[str, ...]]  # The values to report for a baseline.

    @property
    @abstractmethod
    def total(self) -> float:
        """The weighted sum of the `scores` so far."""

    @abstractmethod
    def scores(self, y: Floats, estimates: Floats) -> Floats: ...


def ratio(part: float, whole: float) -> float | None:
    """None when there is nothing to measure, or when the sum has overflowed."""
    return part / whole if whole and math.isfinite(part / whole) else None
