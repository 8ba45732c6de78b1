"""Online linear regression."""

from os import PathLike
from typing import Any

from river import base

from streamlearn._errors import DivergenceError, SettingsError
from streamlearn._estimators.base import Estimator, Event
from streamlearn._estimators.parameters import OneOrMore, Parameter


class LinearRegression(Estimator, base.MiniBatchRegressor):
    """Predicts `ŷ = z = w·x + b`, and learns by `w ← w + η (y − ŷ) x`.

    Parameters
    ----------
    learning_rate
        η, by default 0.01. Given without a solver, it selects `sgd`.
    solver
        `auto` (the default) needs no scaling and no rate. `sgd` steps after each event,
        `minibatch` after each `batch_size` events, and `batch` at each `end_epoch()`.
        `exact` is least squares over all events so far.
    batch_size
        The events in a step of `minibatch`, by default 32.
    l2
        Adds `l2 / 2 · ‖w‖²` to the mean loss. Not for `auto`.
    l1
        Adds `l1 · ‖w‖₁`, which leaves some weights at exactly 0. Only for `sgd`.
    loss
        `squared`, `huber`, `quantile`, or one with `ŷ = exp(z)`: `poisson`, `gamma`, `tweedie`.
    quantile, power
        Those of `quantile` (0.5) and of `tweedie` (1.5).
    exposure
        The name of a number in `x` that is no feature. The prediction is it times a rate.
    on_divergence
        `"raise"`, or `"skip"` to leave out an event at which the weights run away.
    interval
        The share of targets that `predict_interval_one` is to hold.

    docs/python.md lists the other keywords, which make features and say what columns mean.

    Examples
    --------
    >>> model = LinearRegression(solver="exact")
    >>> for rooms, price in [(1, 150), (2, 200), (4, 300)]:
    ...     model.learn_one({"rooms": rooms}, price)
    >>> round(model.predict_one({"rooms": 5}))
    350
    """

    __module__ = "streamlearn"  # Pickles name the public path, so the private one may move.

    _MODEL = "linear"

    batch_size = Parameter[int | None]()
    l2 = Parameter[float]()
    l1 = Parameter[float]()
    loss = Parameter[str]()
    quantile = Parameter[float | None]()
    power = Parameter[float | None]()
    exposure = Parameter[str | None]()
    on_divergence = Parameter[str]()
    interval = Parameter[float | None]()
    nonlinear = Parameter[bool]()

    def __init__(
        self,
        learning_rate: float | None = None,
        solver: str | None = None,
        batch_size: int | None = None,
        l2: float = 0.0,
        *,
        l1: float = 0.0,
        loss: str = "squared",
        quantile: float | None = None,
        power: float | None = None,
        exposure: str | None = None,
        on_divergence: str = "raise",
        interval: float | None = None,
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

    def learn_one(self, x: Event, y: float, w: float = 1.0) -> None:
        """Learn from one event, which counts `w` times."""
        try:
            self._learner.adapter.learn_one(x, y, w)
        except DivergenceError:
            if self.on_divergence == "raise":
                raise

    def predict_one(self, x: Event) -> float:
        """Return `w·x + b` or, under a log link, its exponential."""
        return self._learner.adapter.score_one(x)

    def predict_interval_one(self, x: Event) -> tuple[float, float]:
        """Return the ends of the prediction interval that `interval` asks for."""
        if self._learner.config.interval is None:
            raise SettingsError("this model has no band; make it with interval=0.9, for one")
        lower, upper = self._learner.adapter.record_one(x, 2)[-2:].tolist()
        return lower, upper

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn from each row of a table in turn, exactly as `learn_one` would."""
        try:
            self._mini_batch(X).learn(y, w)
        except DivergenceError:
            if self.on_divergence == "raise":
                raise

    def predict_many(self, X: Any) -> Any:
        """Return a series with the prediction for each row of a table."""
        batch = self._mini_batch(X)
        return batch.table.series(batch.predict().z.copy())

    def merge(self, other: "LinearRegression") -> None:
        """Become the `exact` fit to the events of both models. `other` is left as it is.

        >>> left, right = LinearRegression(solver="exact"), LinearRegression(solver="exact")
        >>> left.learn_one({"a": 1}, 10)
        >>> right.learn_one({"a": 3}, 30)
        >>> left.merge(right)
        >>> left.weights
        {'a': 10.0}
        """
        self._learner.merge(other._learner)
