"""The area under the ROC curve, in bounded memory."""

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._evaluation.metrics.metric import Metric, ratio
from streamlearn._evaluation.report import MetricValues
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.tasks import Classification, Task
from streamlearn._reporting import add_scores
from streamlearn._storage import State

MAX_BINS = 2048


class RocAuc(Metric):
    """A histogram of the scores. When it is full, the scores are rounded by one more bit."""

    tag = "ranking/1"
    task: Classification

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        # For each score in order: the score, and the weights of the other classes and of class 1.
        self.arrays = {"bins": np.zeros((0, 3)), "lost_bits": np.zeros(1)}
        self._table = np.zeros((MAX_BINS + 1, 3))
        self._guesses = np.zeros(4 * MAX_BINS, np.short)

    @staticmethod
    def applies(task: Task) -> bool:
        return task.labels is not None

    def add(self, batch: PredictionBatch, estimates: Floats) -> None:
        ranks, lost = self.task.ranks(batch), self.arrays["lost_bits"]
        count = len(self.arrays["bins"])
        count, lost[0] = add_scores(
            self._table, count, int(lost[0]), self._guesses, ranks, batch.y, batch.weights
        )
        self.arrays["bins"] = self._table[:count]

    def values(self) -> MetricValues:
        if not self.task.has_positive_class:
            return {"auc": None}
        _, others, positives = self.arrays["bins"].T
        ahead = float(np.sum(positives * (np.cumsum(others) - others / 2)))
        return {"auc": ratio(ahead, float(others.sum() * positives.sum()))}

    def restore(self, state: State) -> None:
        bins = self.arrays["bins"] = self._table[:MAX_BINS][: state["bins"].size // 3]
        super().restore(state)
        if self.arrays["lost_bits"][0] not in range(64) or not (bins[1:, 0] > bins[:-1, 0]).all():
            raise ValueError("the histogram of scores is out of order")
