"""Accuracy, and class 1's precision, recall and F1."""

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._evaluation.metrics.metric import MainMetric, ratio
from streamlearn._evaluation.report import MetricValues, Report
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.tasks import Classification, Task
from streamlearn._reporting import add_outcomes


class Accuracy(MainMetric):
    tag = "hits/1"
    name, greater_is_better, baseline_metrics = "accuracy", True, ("accuracy", "mse")
    task: Classification

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.arrays = {"sums": np.zeros(6)}

    @staticmethod
    def applies(task: Task) -> bool:
        return task.labels is not None

    def add(self, batch: PredictionBatch, estimates: Floats) -> None:
        classes, errors = self.task.class_of(estimates), self.task.errors(batch.y, estimates)
        add_outcomes(self.arrays["sums"], batch.y, classes, errors, batch.weights)

    def values(self) -> MetricValues:
        weight, squared, correct, true_positives, flagged, positives = self.arrays["sums"].tolist()
        flagged, positives = (flagged, positives) if self.task.has_positive_class else (0, 0)
        return {
            "accuracy": ratio(correct, weight),
            "mse": ratio(squared, weight),
            "precision": ratio(true_positives, flagged),
            "recall": ratio(true_positives, positives),
            "f1": ratio(2 * true_positives, flagged + positives),
        }

    def extend(self, report: Report, final: bool) -> None:
        labels, (weight, *_, positives) = self.task.labels, self.arrays["sums"].tolist()
        has_come = self.task.has_positive_class and 1 in labels.codes.values()
        report["positive"] = labels.texts[1] if has_come else None
        report["positive_share"] = ratio(positives, weight) if has_come else None

    @property
    def total(self) -> float:
        return float(self.arrays["sums"][2])

    def scores(self, y: Floats, estimates: Floats) -> Floats:
        return np.where(self.task.class_of(estimates) == y, 1.0, 0.0)
