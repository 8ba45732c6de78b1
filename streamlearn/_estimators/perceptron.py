"""The perceptron."""

from collections.abc import Hashable
from os import PathLike
from typing import Any

from river import base

from streamlearn._estimators.base import Estimator, Event
from streamlearn._estimators.parameters import OneOrMore, Parameter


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

    docs/python.md lists the other keywords, which make features and say what columns mean.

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

    margin = Parameter[float | None]()
    positive = Parameter[Hashable]()

    def __init__(
        self,
        learning_rate: float | None = None,
        solver: str | None = None,
        margin: float | None = None,
        positive: Hashable = None,
        *,
        text: OneOrMore = None,
        cross: OneOrMore = None,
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
        return self._pseudo_probabilities(self._learner.adapter.score_one(x))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn from each row of a table in turn, exactly as `learn_one` would."""
        self._mini_batch(X).learn(y, w)

    def predict_many(self, X: Any) -> Any:
        """Return a series with the label for each row of a table."""
        batch = self._mini_batch(X)
        return batch.table.series(self._learner.task.predictions(batch.predict()))

    def predict_proba_many(self, X: Any) -> Any:
        """Return a table with a column of `predict_proba_one`'s shares for each label."""
        batch = self._mini_batch(X)
        return batch.table.table(self._pseudo_probabilities(batch.predict().z))

    @property
    def _names(self) -> list[Any]:
        assert self._learner.task.labels
        return self._learner.task.labels.names

    def _pseudo_probabilities(self, score: Any) -> dict[Any, Any]:
        # A sigmoid would round to 0 or 1 for the scores that raw features give.
        offset = score / (abs(score) + self._learner.model.solver.score_scale()) / 2
        shares = zip(reversed(self._names), (0.5 + offset, 0.5 - offset), strict=True)
        return {label: share for label, share in shares if label is not None}
