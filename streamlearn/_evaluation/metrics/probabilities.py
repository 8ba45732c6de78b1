"""Log loss and calibration, and precision and recall at other thresholds."""

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._evaluation.metrics.metric import Metric, ratio
from streamlearn._evaluation.report import MetricValues, Report, ThresholdMetrics
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.probabilities import ProbabilisticClassification
from streamlearn._learner.tasks import Task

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
        probability, sums = self.task.true_label_probability(batch), self.arrays["sums"]
        log_loss = log_losses(probability)
        for k, loss in enumerate([np.ones(len(batch)), log_loss, (1 - probability) ** 2]):
            sums[k] = np.cumsum(np.append(sums[k], batch.weights * loss))[-1]  # In event order.

    def values(self) -> MetricValues:
        weight, log_loss, squared = self.arrays["sums"].tolist()
        return {"mse": ratio(squared, weight), "log_loss": ratio(log_loss, weight)}


class Calibration(Metric):
    """The events by their probability of class 1, in hundredths."""

    tag = "reliability/1"
    task: ProbabilisticClassification

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.arrays = {name: np.zeros(BINS) for name in ("weight", "positive", "promised")}

    applies = staticmethod(LogLoss.applies)

    def add(self, batch: PredictionBatch, estimates: Floats) -> None:
        probability = self.task.positive_probability(batch)
        weights, probability = batch.weights * ~np.isnan(probability), np.fmax(probability, 0)
        bins = np.minimum(probability * BINS, BINS - 1).astype(np.intp)
        bins -= probability < bins / BINS  # The product may have been rounded across an edge.
        bins += (probability >= (bins + 1) / BINS) & (bins < BINS - 1)
        terms = weights, weights * (batch.y == 1), weights * probability
        for array, own in zip(self.arrays.values(), terms, strict=True):
            np.add.at(array, bins, own)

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
