"""The perceptron."""

from collections.abc import Hashable
from typing import Any

from river import base

from streamlearn._estimators.base import Estimator, Event


class Perceptron(Estimator, base.MiniBatchClassifier):
    """Predicts `ŷ = 1` if `z = w·x + b ≥ 0`, else 0, and learns by `w ← w + η (y − ŷ) x`.

    Parameters
    ----------
    learning_rate
        η, by default 1.
    solver
        `sgd` (the default) is the classical rule. `averaged` predicts with the mean of all its
        weights so far. `auto` needs no scaling and no rate.
    margin
        Update whenever `s·z ≤ margin`, with `s = ±1`, not only after a mistake.
    positive
        The label of class 1. By default it is 1, true or yes, and any other label that comes
        first is class 0.
    options
        What the columns mean, such as `categorical`, as docs/python.md lists them.

    Examples
    --------
    >>> model = Perceptron(positive="spam")
    >>> for links, label in [(0, "ham"), (5, "spam"), (1, "ham"), (0, "ham")]:
    ...     model.learn_one({"links": links}, label)
    >>> model.predict_one({"links": 4}), model.decision_one({"links": 4})
    ('spam', 15.0)
    """

    __module__ = "streamlearn"  # Pickles name the public path, so the private one may move.

    _MODEL = "perceptron"

    learning_rate: float | None
    solver: str | None
    margin: float | None
    positive: Hashable

    def __init__(
        self,
        learning_rate: float | None = None,
        solver: str | None = None,
        margin: float | None = None,
        positive: Hashable = None,
        **options: Any,
    ) -> None:
        self._configure(
            options, learning_rate=learning_rate, solver=solver, margin=margin, positive=positive
        )

    def learn_one(self, x: Event, y: Hashable, w: float = 1.0) -> None:
        """Learn from one event, which counts `w` times."""
        self._learner.adapter.learn_one(x, y, w)

    def decision_one(self, x: Event) -> float:
        """Return the score `w·x + b`."""
        return self._learner.adapter.score_one(x)

    def predict_one(self, x: Event, **kwargs: Any) -> Any:
        """Return the label on the score's side, or None for a text label not yet seen."""
        return self._names[self._learner.adapter.score_one(x) >= 0]

    def predict_proba_one(self, x: Event, **kwargs: Any) -> dict[Any, float]:
        """Return a share for each label that rises with its score. It is not calibrated."""
        return self._shares(self._learner.adapter.score_one(x))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn from each row of a table in turn, exactly as `learn_one` would."""
        self._many(X).learn(y, w)

    def predict_many(self, X: Any) -> Any:
        """Return a series with the label for each row of a table."""
        many = self._many(X)
        return many.rows.series(self._learner.task.predictions(many.predict()))

    def predict_proba_many(self, X: Any) -> Any:
        """Return a table with a column of `predict_proba_one`'s shares for each label."""
        many = self._many(X)
        return many.rows.table(self._shares(many.predict().z))

    @property
    def _names(self) -> list[Any]:
        assert self._learner.task.labels
        return self._learner.task.labels.names

    def _shares(self, score: Any) -> dict[Any, Any]:
        # A sigmoid would round to 0 or 1 for the scores that raw features give.
        lean = score / (abs(score) + self._learner.model.solver.score_scale()) / 2
        shares = zip(reversed(self._names), (0.5 + lean, 0.5 - lean), strict=True)
        return {label: share for label, share in shares if label is not None}
