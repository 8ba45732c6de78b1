"""The confusion matrix, and from it each class's precision and recall, and the macro F1."""

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._evaluation.metrics.metric import Metric, ratio
from streamlearn._evaluation.report import ClassMetrics, Confusion, MetricValues, Report
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.probabilities import ProbabilisticClassification
from streamlearn._learner.tasks import Task
from streamlearn._reporting import add_confusions
from streamlearn._storage import State

CONFUSIONS = 5


class ConfusionMatrix(Metric):
    tag = "classes/1"
    task: ProbabilisticClassification

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        # A row for each true label: its events, then its weight by prediction, "none" coming first.
        self.arrays = {"table": np.zeros((0, 2))}

    @staticmethod
    def applies(task: Task) -> bool:
        return isinstance(task, ProbabilisticClassification)

    def add(self, batch: PredictionBatch, estimates: Floats) -> None:
        while lacking := add_confusions(self.arrays["table"], batch.y, estimates, batch.weights):
            self.arrays["table"] = np.pad(self.arrays["table"], (0, lacking))

    @property
    def matrix(self) -> Floats:
        """The weight of the events by true label and by predicted label."""
        return self.arrays["table"][:, 2:]

    def _totals(self) -> list[tuple[float, float, float, float]]:
        """Return each label's events, and its weights: correct, predicted and true."""
        table, matrix = self.arrays["table"], self.matrix
        columns = table[:, 0], matrix.diagonal(), matrix.sum(axis=0), table[:, 1:].sum(axis=1)
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def values(self) -> MetricValues:
        f1 = [
            2 * correct / (predicted + actual)
            for _, correct, predicted, actual in self._totals()
            if predicted + actual
        ]
        return {"macro_f1": ratio(sum(f1), len(f1))}

    def extend(self, report: Report, final: bool) -> None:
        texts = self.task.labels.texts
        report["classes"] = {
            text: ClassMetrics(
                count=int(events),
                precision=ratio(correct, predicted),
                recall=ratio(correct, actual),
            )
            for text, (events, correct, predicted, actual) in zip(
                texts, self._totals(), strict=False
            )
            if events or predicted
        }
        if final:
            wrong = self.matrix - np.diag(self.matrix.diagonal())
            cells = np.argsort(-wrong, axis=None, kind="stable")[:CONFUSIONS]
            report["confusions"] = [
                Confusion(
                    y=texts[y], prediction=texts[predicted], weight=float(wrong[y, predicted])
                )
                for y, predicted in zip(*np.divmod(cells, len(wrong) or 1), strict=True)
                if wrong[y, predicted] > 0
            ]

    def restore(self, state: State) -> None:
        labels = round((state["table"].size + 1) ** 0.5) - 1
        self.arrays["table"] = np.zeros((labels, labels + 2))
        super().restore(state)
        if labels > self.task.outputs or not np.isfinite(self.arrays["table"]).all():
            raise ValueError("the table of classes does not fit the labels")
