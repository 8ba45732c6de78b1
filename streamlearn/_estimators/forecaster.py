"""Forecasts of a series, by online linear regression on its own past."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from river import time_series

from streamlearn._errors import DataError
from streamlearn._estimators.base import Estimator, Event
from streamlearn._estimators.parameters import OPTIONS, OneOrMore, Parameter
from streamlearn._kernel.forecast import MultiStepForecast
from streamlearn._learner.known import is_among
from streamlearn._learner.learner import Learner
from streamlearn._spans import Span


class Forecaster(Estimator, time_series.base.Forecaster):
    """Forecasts a series from its lags, its cycles, and other values.

    Parameters
    ----------
    horizon
        How far ahead it learns to forecast: a number of steps, or a span such as `"24h"`.
    step
        The series' step, such as `"1h"`. By default it is found from the times.
    cycle
        Up to two cycles, in steps or as spans. By default they follow from the step.
    known
        The names in `x` whose values are known in advance. Of the others only the past is used.
    gaps
        What a step without an event means: `"missing"` or `"zero"`.
    solver
        That of `LinearRegression`, as are the seven that follow.
    interval
        The share of targets that `forecast_interval` is to hold, by default 0.9.
    time
        The name of the time in `x`. It is found if it is the only date there.

    docs/python.md lists the other keywords.

    Examples
    --------
    >>> model = Forecaster(horizon=3, cycle=3)
    >>> for y in [10, 20, 60] * 20:
    ...     model.learn_one(y)
    >>> [round(y) for y in model.forecast(3)]
    [10, 20, 60]
    """

    __module__ = "streamlearn"

    _MODEL = "linear"

    horizon = Parameter[Span]()
    step = Parameter[Span | None]()
    cycle = Parameter[list[Span] | None]()
    known = Parameter[list[str] | None]()
    gaps = Parameter[str | None]()
    batch_size = Parameter[int | None]()
    l2 = Parameter[float]()
    l1 = Parameter[float]()
    loss = Parameter[str]()
    quantile = Parameter[float | None]()
    power = Parameter[float | None]()
    on_divergence = Parameter[str]()
    interval = Parameter[float | None]()
    nonlinear = Parameter[bool]()

    def __init__(
        self,
        horizon: Span | timedelta = 1,
        *,
        step: str | timedelta | None = None,
        cycle: Span | timedelta | Sequence[Span | timedelta] | None = None,
        known: OneOrMore = None,
        gaps: str | None = None,
        solver: str | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        l2: float = 0.0,
        l1: float = 0.0,
        loss: str = "squared",
        quantile: float | None = None,
        power: float | None = None,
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
    ) -> None:
        cycles = cycle if isinstance(cycle, list | tuple) else [] if cycle is None else [cycle]
        known = OPTIONS["known"].coerced(known)
        self._configure(locals() | {"horizon": horizon or 0, "cycle": tuple(cycles)})

    def learn_one(self, y: float | None, x: Event | None = None) -> None:
        """Learn the next value. `None` or NaN is a step without one."""
        self._learner.adapter.check_not_frozen()
        if not self._learner.schema.time and not self._learner.events:
            self._find_time(x or {})
        if y is None or y != y:
            self._learner.adapter.advance_one(x or {})
        else:
            self._learner.adapter.learn_one(x or {}, y, 1.0)

    def _find_time(self, x: Event) -> None:
        learner = self._learner
        dates = [name for name, value in x.items() if isinstance(value, date)]
        dates = [name for name in dates if isinstance(name, str) and learner.reader.is_plain(name)]
        if len(dates) == 1:
            self._learner = Learner(learner.config, replace(learner.schema, time=(dates[0],)))
        else:
            learner.task.check_schema(learner.schema)

    def forecast(self, horizon: int, xs: Sequence[Event] | None = None) -> list[float]:
        """Return a forecast for each of the next steps or, if `xs` have times, for those."""
        return [z for z, _, _ in self._steps(horizon, xs)]

    def forecast_interval(
        self, horizon: int, xs: Sequence[Event] | None = None
    ) -> list[tuple[float, float]]:
        """Return the lower and the upper end of the band around each forecast."""
        return [(lower, upper) for _, lower, upper in self._steps(horizon, xs)]

    def _steps(self, horizon: int, xs: Sequence[Event] | None) -> list[tuple[float, float, float]]:
        if xs is not None and len(xs) != horizon:
            raise DataError(f"xs has {len(xs)} events, but the horizon is {horizon}")
        for x in xs or ():
            self._check_is_known(x or {})
        adapter = self._learner.adapter
        with adapter:
            forecasts = MultiStepForecast(self._learner.model)
            return [forecasts.for_row(adapter.row_of(x or {})) for x in xs or [{}] * horizon]

    def _check_is_known(self, x: Event) -> None:
        learner = self._learner
        known = *learner.config.known, *learner.schema.time
        for name, value in () if learner.config.basic_forecast else x.items():
            may_be_time = isinstance(value, date) and not learner.events
            if not (is_among(name, known) or may_be_time or learner.reader.is_unused(name, x)):
                raise DataError(
                    f"xs has {name!r}, of which only the past is used; leave it out or, if it is "
                    f"known in advance, make the model with known={name!r}"
                )

    def predict_one(self, x: Event) -> float:
        """Return this event's forecast from a whole horizon before it, as `run` would."""
        return self._learner.adapter.score_one(x)
