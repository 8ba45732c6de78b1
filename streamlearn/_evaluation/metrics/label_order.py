"""Detects a stream that is sorted by its label.

There the previous label gives the next one away, so progressive scores are nearly perfect, while
the model learns little but the last label.
"""

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._evaluation.metrics.metric import Metric
from streamlearn._evaluation.report import MetricValues
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.tasks import Classification, Task
from streamlearn._reporting import add_runs

LONG_RUN = 20  # Events in a row with one label.


class LabelOrder(Metric):
    """Counts the runs of equal labels."""

    tag = "label-order/1"
    task: Classification

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.arrays = {"counts": np.zeros(3), "current": np.array([-1.0, 0])}

    @staticmethod
    def applies(task: Task) -> bool:
        return task.labels is not None

    def add(self, batch: PredictionBatch, estimates: Floats) -> None:
        add_runs(self.arrays["counts"], self.arrays["current"], batch.y, LONG_RUN)

    def values(self) -> MetricValues:
        return {}

    def is_sorted(self, labelled: int) -> bool:
        """Whether all of so many labels came in blocks, with hardly more blocks than labels."""
        events, runs, long_runs = self.arrays["counts"].tolist()
        long_runs += self.arrays["current"][1] >= LONG_RUN
        fewest_changes = len(self.task.labels.codes) - 1
        return bool(events == labelled and long_runs >= 2 and runs - 1 < 2 * fewest_changes)
