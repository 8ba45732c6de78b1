"""Logistic regression."""

from collections.abc import Hashable
from typing import Any, cast

import numpy as np
from river import base

from streamlearn._estimators.base import Estimator, Event
from streamlearn._learner.coefficients import Coefficients
from streamlearn._learner.prediction_batch import REST, PredictionBatch
from streamlearn._learner.probabilities import ProbabilisticClassification


class LogisticRegression(Estimator, base.MiniBatchClassifier):
    """Predicts `ŷ = σ(z)`, with `z = w·x + b`, and learns by `w ← w + η (y − ŷ) x`.

    Labels are met as they come. With more than two, each has its own `z`, `ŷ` is their softmax,
    and `weights` and `intercept` are dicts by label.

    Parameters
    ----------
    learning_rate
        η, by default 0.01. Given without a solver, it selects `sgd`.
    solver
        `auto` (the default) needs no scaling and no rate. `sgd` is the rule above.
    l2
        Adds `l2 / 2 · ‖w‖²` to the mean loss. Not for `auto`.
    positive
        The label of class 1. By default it is 1, true or yes, and any other label that comes
        first is class 0.
    options
        `threshold`, the probability from which class 1 is predicted, and what the columns mean,
        as docs/python.md lists them.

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

    learning_rate: float | None
    solver: str | None
    l2: float
    positive: Hashable

    def __init__(
        self,
        learning_rate: float | None = None,
        solver: str | None = None,
        l2: float = 0.0,
        positive: Hashable = None,
        **options: Any,
    ) -> None:
        self._configure(
            options, learning_rate=learning_rate, solver=solver, l2=l2, positive=positive
        )

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def _task(self) -> ProbabilisticClassification:
        return cast(ProbabilisticClassification, self._learner.task)

    def learn_one(self, x: Event, y: Hashable, w: float = 1.0) -> None:
        """Learn from one event, which counts `w` times."""
        self._learner.adapter.learn_one(x, y, w)

    def predict_one(self, x: Event, **kwargs: Any) -> Any:
        """Return the likeliest label, or None before any has been learned."""
        return self._task.predictions(
            PredictionBatch(self._learner.adapter.record_one(x, self._task.outputs)[None])
        )[0]

    def predict_proba_one(self, x: Event, **kwargs: Any) -> dict[Any, float]:
        """Return each label's probability."""
        return self._probabilities(self._outputs(x))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn from each row of a table in turn, exactly as `learn_one` would."""
        self._many(X).learn(y, w)

    def predict_many(self, X: Any) -> Any:
        """Return a series with the label for each row of a table."""
        many = self._many(X)
        return many.rows.series(self._task.predictions(many.predict()))

    def predict_proba_many(self, X: Any) -> Any:
        """Return a table with a column of probabilities for each label."""
        many, codes = self._many(X), self._task.labels.codes
        outputs = many.predict().outputs
        if len(codes) > 1 and not np.isnan(outputs).any():
            return many.rows.table(dict(zip(self._task.labels.names, outputs.T, strict=True)))
        rows = list(map(self._probabilities, outputs.tolist()))
        labels = rows[0] if rows else codes
        return many.rows.table({label: np.array([row[label] for row in rows]) for label in labels})

    def _outputs(self, x: Event) -> list[float]:
        return list(self._learner.adapter.record_one(x, self._task.outputs)[REST:].tolist())

    def _probabilities(self, outputs: list[float]) -> dict[Any, float]:
        chances = {label: p for label, _, p in self._task.spread(outputs)}
        if len(chances) == len(outputs):
            return chances
        # river wants a sum of 1, so leave out the share of a label that has yet to come.
        total = sum(chances.values())
        return {label: p / total if total else 1 / len(chances) for label, p in chances.items()}

    def _fit_for(self, x: Event) -> Coefficients:
        """Return the fit of the likeliest label."""
        chances = self.predict_proba_one(x)
        return max(self._learner.fits(), key=lambda fit: chances[fit.label[0]] if fit.label else 0)
