"""How far probabilities can be trusted, and what other thresholds would have given."""

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._evaluation.metrics.metric import Metric, ratio
from streamlearn._evaluation.report import AtThreshold, Figures, Report
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.probabilities import Probabilistic
from streamlearn._learner.tasks import Task

LEAST_CHANCE = 1e-6  # Or one label never met before would make the loss infinite.
THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
BINS = 100


class LogLoss(Metric):
    """Its `mse` is that of the true label's probability: for two labels, the Brier score."""

    tag = "log-loss/1"
    task: Probabilistic

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.arrays = {"sums": np.zeros(3)}

    @staticmethod
    def applies(task: Task) -> bool:
        return isinstance(task, Probabilistic)

    def add(self, predicted: PredictionBatch, estimates: Floats) -> None:
        chance, sums = self.task.of_truth(predicted), self.arrays["sums"]
        surprise = -np.log(np.maximum(chance, LEAST_CHANCE))
        for k, loss in enumerate([np.ones(len(predicted)), surprise, (1 - chance) ** 2]):
            sums[k] = np.cumsum(np.append(sums[k], predicted.weights * loss))[-1]  # In event order.

    def figures(self) -> Figures:
        weight, surprise, squared = self.arrays["sums"].tolist()
        return {"mse": ratio(squared, weight), "log_loss": ratio(surprise, weight)}


class Reliability(Metric):
    """The events by their probability of class 1, in hundredths."""

    tag = "reliability/1"
    task: Probabilistic

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.arrays = {name: np.zeros(BINS) for name in ("weight", "positive", "promised")}

    applies = staticmethod(LogLoss.applies)

    def add(self, predicted: PredictionBatch, estimates: Floats) -> None:
        chance = self.task.of_class_one(predicted)
        weights, chance = predicted.weights * ~np.isnan(chance), np.fmax(chance, 0)
        bins = np.minimum(chance * BINS, BINS - 1).astype(np.intp)
        bins -= chance < bins / BINS  # The product may have been rounded across an edge.
        bins += (chance >= (bins + 1) / BINS) & (bins < BINS - 1)
        terms = weights, weights * (predicted.y == 1), weights * chance
        for array, own in zip(self.arrays.values(), terms, strict=True):
            np.add.at(array, bins, own)

    def figures(self) -> Figures:
        return {}

    def extend(self, report: Report, final: bool) -> None:
        if final and self.task.has_class_one:
            report["thresholds"] = list(map(self._at, THRESHOLDS))

    def _at(self, threshold: float) -> AtThreshold:
        weight, positive = self.arrays["weight"], self.arrays["positive"]
        flagged, caught = (
            float(each[round(threshold * BINS) :].sum()) for each in (weight, positive)
        )
        return AtThreshold(
            threshold=threshold,
            flagged=ratio(flagged, float(weight.sum())),
            precision=ratio(caught, flagged),
            recall=ratio(caught, float(positive.sum())),
        )
