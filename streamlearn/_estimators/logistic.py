"""Logistic regression."""

from collections.abc import Hashable
from os import PathLike
from typing import Any, cast

import numpy as np
from river import base

from streamlearn._estimators.base import Estimator, Event
from streamlearn._estimators.parameters import OneOrMore, Parameter
from streamlearn._learner.coefficients import Coefficients
from streamlearn._learner.prediction_batch import REST, PredictionBatch
from streamlearn._learner.probabilities import ProbabilisticClassification


class LogisticRegression(Estimator, base.MiniBatchClassifier):
    """Predicts `ŷ = σ(z)`, with `z = w·x + b`, and learns by `w ← w + η (y − ŷ) x`.

    New labels may come at any time. With more than two, each has its own `z`, `ŷ` is their softmax,
    and `weights` and `intercept` are dicts by label.

    Parameters
    ----------
    learning_rate
        η, by default 0.01. Given without a solver, it selects `sgd`.
    solver
        `auto` (the default) needs no scaling and no rate. `sgd` is the rule above.
    l2
        Adds `l2 / 2 · ‖w‖²` to the mean loss. Not for `auto`.
    l1
        Adds `l1 · ‖w‖₁`, which leaves some weights at exactly 0. Only for `sgd`.
    positive
        The label of class 1. By default it is 1, true or yes, and any other label that comes
        first is class 0.
    threshold
        The probability from which class 1 is predicted.

    docs/python.md lists the other keywords, which make features and say what columns mean.

    Examples
    --------
    >>> model = LogisticRegression(learning_rate=1)
    >>> for links, label in [(0, "ham"), (2, "spam")]:
    ...     model.learn_one({"links": links}, label)
    >>> model.predict_one({"links": 1}), round(model.predict_proba_one({"links": 1})["spam"], 3)
    ('spam', 0.797)
    """

    __module__ = "streamlearn"  # Pickles name the public path, so the private one may move.

    _MODEL = "logistic"

    l2 = Parameter[float]()
    l1 = Parameter[float]()
    positive = Parameter[Hashable]()
    threshold = Parameter[float | None]()
    nonlinear = Parameter[bool]()

    def __init__(
        self,
        learning_rate: float | None = None,
        solver: str | None = None,
        l2: float = 0.0,
        positive: Hashable = None,
        *,
        l1: float = 0.0,
        threshold: float | None = None,
        text: OneOrMore = None,
        cross: OneOrMore = None,
        nonlinear: bool = False,
        hash: int | None = None,
        drop: OneOrMore = None,
        keep: OneOrMore = None,
        categorical: OneOrMore = None,
        missing: OneOrMore = None,
        time: OneOrMore = None,
        time_format: OneOrMore = None,
        sparse: bool = False,
        parse_strings: bool = False,
        init: str | PathLike[str] | None = None,
    ) -> None:
        self._configure(locals())

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def _task(self) -> ProbabilisticClassification:
        return cast(ProbabilisticClassification, self._learner.task)

    def learn_one(self, x: Event, y: Hashable, w: float = 1.0) -> None:
        """Learn from one event, which counts `w` times."""
        learner = self._learner
        n_outputs = learner.task.outputs
        learner.adapter.learn_one(x, y, w)
        if n_outputs == 2 < learner.task.outputs:
            learner.task.note_third_label(learner.events - bool(w))

    def predict_one(self, x: Event, **kwargs: Any) -> Any:
        """Return the most probable label, or None before any has been learned."""
        return self._task.predictions(
            PredictionBatch(self._learner.adapter.record_one(x, self._task.outputs)[None])
        )[0]

    def predict_proba_one(self, x: Event, **kwargs: Any) -> dict[Any, float]:
        """Return each label's probability."""
        return self._probabilities(self._outputs(x))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn from each row of a table in turn, exactly as `learn_one` would."""
        self._mini_batch(X).learn(y, w)

    def predict_many(self, X: Any) -> Any:
        """Return a series with the label for each row of a table."""
        batch = self._mini_batch(X)
        return batch.table.series(self._task.predictions(batch.predict()))

    def predict_proba_many(self, X: Any) -> Any:
        """Return a table with a column of probabilities for each label."""
        batch, codes = self._mini_batch(X), self._task.labels.codes
        outputs = batch.predict().outputs
        if len(codes) > 1 and not np.isnan(outputs).any():
            return batch.table.table(dict(zip(self._task.labels.names, outputs.T, strict=True)))
        rows = list(map(self._probabilities, outputs.tolist()))
        labels = rows[0] if rows else codes
        return batch.table.table(
            {label: np.array([row[label] for row in rows]) for label in labels}
        )

    def _outputs(self, x: Event) -> list[float]:
        return list(self._learner.adapter.record_one(x, self._task.outputs)[REST:].tolist())

    def _probabilities(self, outputs: list[float]) -> dict[Any, float]:
        probabilities = {label: p for label, _, p in self._task.named_probabilities(outputs)}
        if len(probabilities) == len(outputs):
            return probabilities
        # river wants a sum of 1, so leave out the share of a label that has yet to come.
        total = sum(probabilities.values())
        return {
            label: p / total if total else 1 / len(probabilities)
            for label, p in probabilities.items()
        }

    def _coefficients_for(self, x: Event) -> Coefficients:
        """Return the coefficients of the most probable label."""
        probabilities = self.predict_proba_one(x)
        scores = self._learner.coefficients()
        return max(scores, key=lambda each: probabilities[each.label[0]] if each.label else 0)
