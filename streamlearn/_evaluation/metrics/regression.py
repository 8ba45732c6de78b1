"""MSE, RMSE, MAE and R²."""

import math

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._evaluation.metrics.metric import MainMetric, Metric, ratio
from streamlearn._evaluation.report import MetricValues
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.tasks import Task
from streamlearn._reporting import add_errors, add_variance


class RegressionErrors(MainMetric):
    tag = "errors/1"
    name, greater_is_better, baseline_metrics = "mse", False, ("mse",)

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.arrays = {"sums": np.zeros(3)}

    @staticmethod
    def applies(task: Task) -> bool:
        return task.labels is None

    def add(self, batch: PredictionBatch, estimates: Floats) -> None:
        add_errors(self.arrays["sums"], batch.y, estimates, batch.weights)

    def values(self) -> MetricValues:
        weight, squared, absolute = self.arrays["sums"].tolist()
        mse = ratio(squared, weight)
        rmse = None if mse is None else math.sqrt(abs(mse))
        return {"mse": mse, "rmse": rmse, "mae": ratio(absolute, weight)}

    @property
    def total(self) -> float:
        return float(self.arrays["sums"][1])

    def scores(self, y: Floats, estimates: Floats) -> Floats:
        return (y - estimates) ** 2


class R2(Metric):
    tag = "explained/1"

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.arrays = {"sums": np.zeros(3), "spread": np.zeros(3)}

    applies = staticmethod(RegressionErrors.applies)

    def add(self, batch: PredictionBatch, estimates: Floats) -> None:
        add_errors(self.arrays["sums"], batch.y, estimates, batch.weights)
        add_variance(self.arrays["spread"], batch.y, batch.weights)

    def values(self) -> MetricValues:
        unexplained = ratio(float(self.arrays["sums"][1]), float(self.arrays["spread"][2]))
        return {"r2": None if unexplained is None else 1 - unexplained}
