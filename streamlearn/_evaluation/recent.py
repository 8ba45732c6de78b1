"""The metrics over the window of the latest labels."""

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._evaluation.metrics.metric import ratio
from streamlearn._evaluation.metrics.probabilities import log_losses
from streamlearn._evaluation.report import MetricValues
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.probabilities import ProbabilisticClassification
from streamlearn._learner.tasks import Classification, Task
from streamlearn._reporting import add_to_ring


class RecentMeans:
    """Each mean has a ring of weighted values, and one of weights. Label n is at n % window."""

    def __init__(self, task: Task, main: str, window: int) -> None:
        self._task, self.window = task, window
        has_log_loss = isinstance(task, ProbabilisticClassification)
        names = main, *["log_loss"] * has_log_loss, "predicted", "observed"
        self.rings = {name: np.zeros((2, window)) for name in names}

    def add(self, batch: PredictionBatch, estimates: Floats, scores: Floats, count: int) -> None:
        """Add at most a window of labels, with the main metric's scores, up to label `count`."""
        task, log_loss, predicted, observed = self._task, [], estimates, batch.y
        if isinstance(task, ProbabilisticClassification):
            log_loss = [log_losses(task.true_label_probability(batch))]
            predicted = task.positive_probability(batch)
        elif isinstance(task, Classification):
            predicted = task.class_of(estimates)
        if task.labels:
            observed = np.where(np.isnan(predicted), np.nan, batch.y == 1)
        columns = scores, *log_loss, predicted, observed
        for ring, values in zip(self.rings.values(), columns, strict=True):
            add_to_ring(ring, count - len(batch), values, batch.weights)

    def values(self) -> MetricValues:
        with np.errstate(over="ignore", invalid="ignore"):
            means = {name: ratio(*ring.sum(axis=1).tolist()) for name, ring in self.rings.items()}
        if isinstance(self._task, Classification) and not self._task.has_positive_class:
            means["predicted"] = means["observed"] = None
        return means

    def restore(self, rings: dict[str, Floats], count: int) -> None:
        """The window may have had another length. A mean that was not saved counts from here on."""
        for name in rings.keys() & self.rings.keys():
            saved = rings[name].reshape(2, -1)
            latest = np.arange(max(0, count - min(self.window, saved.shape[1])), count)
            self.rings[name][:, latest % self.window] = saved[:, latest % saved.shape[1]]
