"""The coverage and the mean width of prediction intervals."""

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._evaluation.metrics.metric import Metric, ratio
from streamlearn._evaluation.report import MetricValues
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.regression import Regression
from streamlearn._learner.tasks import Task
from streamlearn._reporting import add_errors


class Coverage(Metric):
    tag = "coverage/1"

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.arrays = {"held": np.zeros(3), "widths": np.zeros(3)}

    @staticmethod
    def applies(task: Task) -> bool:
        return isinstance(task, Regression) and task.has_band

    def add(self, batch: PredictionBatch, estimates: Floats) -> None:
        lower, upper = batch.outputs.T
        batch = batch.ignoring(np.isnan(lower))  # These were predicted before there was a band.
        lower, upper = np.nan_to_num(lower), np.nan_to_num(upper)
        held = ((lower <= batch.y) & (batch.y <= upper)).astype(float)
        add_errors(self.arrays["held"], held, np.zeros(len(batch)), batch.weights)
        add_errors(self.arrays["widths"], upper, lower, batch.weights)

    def values(self) -> MetricValues:
        (weight, _, held), (_, _, widths) = (sums.tolist() for sums in self.arrays.values())
        return {"coverage": ratio(held, weight), "width": ratio(widths, weight)}
