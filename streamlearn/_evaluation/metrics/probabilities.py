"""Log loss and calibration, and precision and recall at other thresholds."""

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._evaluation.metrics.metric import Metric, ratio
from streamlearn._evaluation.report import MetricValues, Report, ThresholdMetrics
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.probabilities import ProbabilisticClassification
from streamlearn._learner.tasks import Task
from streamlearn._reporting import add_calibration, add_log_losses

MIN_PROBABILITY = 1e-6  # Otherwise a new label would make the loss infinite.
THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
BINS = 100


def log_losses(true_label_probability: Floats) -> Floats:
    return -np.log(np.maximum(true_label_probability, MIN_PROBABILITY))


class LogLoss(Metric):
    """Its `mse` is that of the true label's probability: for two labels, the Brier score."""

    tag = "log-loss/1"
    task: ProbabilisticClassification

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.arrays = {"sums": np.zeros(3)}

    @staticmethod
    def applies(task: Task) -> bool:
        return isinstance(task, ProbabilisticClassification)

    def add(self, batch: PredictionBatch, estimates: Floats) -> None:
        probability = self.task.true_label_probability(batch)
        add_log_losses(self.arrays["sums"], probability, log_losses(probability), batch.weights)

    def values(self) -> MetricValues:
        weight, log_loss, squared = self.arrays["sums"].tolist()
        return {"mse": ratio(squared, weight), "log_loss": ratio(log_loss, weight)}


class Calibration(Metric):
    """The events by their probability of class 1, in hundredths."""

    tag = "reliability/1"
    task: ProbabilisticClassification

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._table = np.zeros((3, BINS))
        self.arrays = dict(zip(("weight", "positive", "promised"), self._table, strict=True))

    applies = staticmethod(LogLoss.applies)

    def add(self, batch: PredictionBatch, estimates: Floats) -> None:
        add_calibration(self._table, self.task.positive_probability(batch), batch.y, batch.weights)

    def values(self) -> MetricValues:
        return {}

    def extend(self, report: Report, final: bool) -> None:
        if final and self.task.has_positive_class:
            report["thresholds"] = list(map(self._at, THRESHOLDS))

    def _at(self, threshold: float) -> ThresholdMetrics:
        weight, positive = self.arrays["weight"], self.arrays["positive"]
        flagged, true_positives = (
            float(each[round(threshold * BINS) :].sum()) for each in (weight, positive)
        )
        return ThresholdMetrics(
            threshold=threshold,
            flagged=ratio(flagged, float(weight.sum())),
            precision=ratio(true_positives, flagged),
            recall=ratio(true_positives, float(positive.sum())),
        )
