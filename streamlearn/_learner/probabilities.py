"""The task of logistic regression: a probability for each label."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._kernel.model import (
    Majority,
    choose_labels,
    label_probabilities,
    positive_probabilities,
)
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.labels import Labels
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.tasks import Classification, Column

MAX_LABELS = 1000


class ProbabilisticClassification(Classification):
    """ŷ = σ(z), or a softmax. An output is NaN for a label that its model had not seen."""

    baselines = Majority
    boundary = 0.0

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(Labels(config.positive, MAX_LABELS))
        self.assign_class = self.labels.class_after
        self.reconfigure(config)

    def reconfigure(self, config: ModelConfig) -> None:
        self.threshold = config.threshold

    @property
    def outputs(self) -> int:
        return len(self.labels.names)

    def positive_probability(self, batch: PredictionBatch) -> Floats:
        """Return class 1's probability, or NaN where there is no class 1."""
        return positive_probabilities(batch.outputs, self.is_positive_class_fixed)

    def true_label_probability(self, batch: PredictionBatch) -> Floats:
        """Return the probability that each labelled event's own label was given."""
        return label_probabilities(batch.outputs, batch.y)

    def named_probabilities(self, outputs: list[float]) -> list[tuple[Any, str, float]]:
        """Return each known label, with its text and its probability."""
        labels = self.labels
        named = [(labels.names[k], labels.texts[k], p) for k, p in enumerate(outputs) if p == p]
        other = labels.likely_other(named[0][0]) if len(named) == 1 else None
        return [*named, (*other, 1 - named[0][2])] if other else named

    def estimates(self, batch: PredictionBatch) -> Floats:
        """Return the predicted label's code, or NaN before a model has seen any."""
        threshold = np.nan if self.threshold is None else self.threshold
        return choose_labels(batch.outputs, threshold, self.is_positive_class_fixed)

    def class_of(self, estimates: Floats) -> Floats:
        return estimates

    def errors(self, y: Floats, estimates: Floats) -> Floats:
        return np.not_equal(y, estimates).astype(float)

    def ranks(self, batch: PredictionBatch) -> Floats:
        probability = self.positive_probability(batch)
        with np.errstate(divide="ignore"):
            return np.log(probability / (1 - probability))

    def trace_values(self, batch: PredictionBatch) -> tuple[float, float]:
        """With more than two labels, return the values for the event's own label, whose y is 1."""
        is_new = np.isnan(batch.outputs[0, int(np.nan_to_num(batch.y[0]))])
        if np.count_nonzero(~np.isnan(batch.outputs[0])) + is_new <= 2:
            return float(np.exp(-np.logaddexp(0, -batch.z[0]))), float(batch.class_index[0])
        if np.isnan(batch.y[0]):
            return float(np.nanmax(batch.outputs)), np.nan
        return float(self.true_label_probability(batch)[0]), 1.0

    def columns(self, batch: PredictionBatch) -> dict[str, Column]:
        codes = self.estimates(batch)
        confidence = batch.outputs[np.arange(len(batch)), np.nan_to_num(codes).astype(np.intp)]
        return {
            "y": self._as_text(batch.y),
            "prediction": self._as_text(codes),
            "confidence": confidence,
            "probability": self.positive_probability(batch),
        }

    def objects(self, batch: PredictionBatch) -> dict[str, Iterator[Any]]:
        rows = map(self.named_probabilities, batch.outputs.tolist())
        return {"probabilities": ({text: p for _, text, p in row} for row in rows)}

    def predictions(self, batch: PredictionBatch) -> list[Any]:
        names = self.labels.names
        return [
            names[int(code)] if code == code else None for code in self.estimates(batch).tolist()
        ]
