"""The mean of a regression's own loss, if that is not the squared error."""

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._evaluation.metrics.metric import MainMetric, ratio
from streamlearn._evaluation.report import MetricValues
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.tasks import Task
from streamlearn._reporting import add_errors

MIN_PREDICTION = 1e-6  # The deviance of a prediction of 0 is infinite, unless the target is 0 too.


class MeanLoss(MainMetric):
    greater_is_better = False

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.arrays = {"sums": np.zeros(3)}

    @classmethod
    def applies(cls, task: Task) -> bool:
        return task.loss.metric == cls.name

    def add(self, batch: PredictionBatch, estimates: Floats) -> None:
        losses = self.scores(batch.y, estimates)
        add_errors(self.arrays["sums"], losses, np.zeros_like(losses), batch.weights)

    def values(self) -> MetricValues:
        return {self.name: ratio(self.total, float(self.arrays["sums"][0]))}

    @property
    def total(self) -> float:
        return float(self.arrays["sums"][2])

    def scores(self, y: Floats, estimates: Floats) -> Floats:
        return self.task.loss.deviances(y, estimates)


class Deviance(MeanLoss):
    tag, name, baseline_metrics = "deviance/1", "deviance", ("deviance",)

    def scores(self, y: Floats, estimates: Floats) -> Floats:
        return super().scores(y, np.maximum(estimates, MIN_PREDICTION))


class Pinball(MeanLoss):
    tag, name, baseline_metrics = "pinball/1", "pinball", ("pinball",)
