"""How often predictions of a label are right."""

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._evaluation.metrics.metric import MainMetric, ratio
from streamlearn._evaluation.metrics.tally import add_hits
from streamlearn._evaluation.report import Figures
from streamlearn._learner.said import Said
from streamlearn._learner.tasks import Task


class Hits(MainMetric):
    """Of two labels. An estimate from 0.5 up stands for class 1."""

    tag = "hits/1"
    name, higher_is_better, brief = "accuracy", True, ("accuracy", "mse")

    def __init__(self, task: Task) -> None:
        self.arrays = {"sums": np.zeros(6)}

    @staticmethod
    def applies(task: Task) -> bool:
        return task.labels is not None

    def add(self, said: Said, estimates: Floats) -> None:
        add_hits(self.arrays["sums"], said.y, estimates, said.weights)

    def figures(self) -> Figures:
        weight, squared, hits, right, said, were = self.arrays["sums"].tolist()
        return {
            "accuracy": ratio(hits, weight),
            "mse": ratio(squared, weight),
            "precision": ratio(right, said),
            "recall": ratio(right, were),
            "f1": ratio(2 * right, said + were),
        }

    @property
    def total(self) -> float:
        return float(self.arrays["sums"][2])

    def scores(self, y: Floats, estimates: Floats) -> Floats:
        return np.where((estimates >= 0.5) == y, 1.0, 0.0)
