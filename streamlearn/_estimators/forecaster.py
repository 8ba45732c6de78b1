"""Forecasts of a series, by online linear regression on its own past."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from river import time_series

from streamlearn._errors import DataError
from streamlearn._estimators.base import Estimator, Event
from streamlearn._kernel.forecast import MultiStepForecast
from streamlearn._learner.learner import Learner
from streamlearn._spans import Span


class Forecaster(Estimator, time_series.base.Forecaster):
    """Forecasts a series from its lags, its cycles, and other values that are known in advance.

    Parameters
    ----------
    horizon
        How far ahead it learns to forecast: a number of steps, or a span such as `"24h"`.
    step
        The series' step, such as `"1h"`. By default it is found from the times.
    cycle
        Up to two cycles, in steps or as spans. By default they follow from the step.
    solver
        That of `LinearRegression`, as are the three that follow.
    options
        `time`, the name of the time in `x`, which is found if it is the only date there.
        `interval`, by default 0.9. docs/python.md lists the rest.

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

    def __init__(
        self,
        horizon: Span | timedelta = 1,
        *,
        step: str | timedelta | None = None,
        cycle: Span | timedelta | Sequence[Span | timedelta] | None = None,
        solver: str | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        l2: float = 0.0,
        **options: Any,
    ) -> None:
        cycles = cycle if isinstance(cycle, list | tuple) else [] if cycle is None else [cycle]
        self._configure(
            options,
            horizon=horizon or 0,
            step=step,
            cycle=tuple(cycles),
            solver=solver,
            learning_rate=learning_rate,
            batch_size=batch_size,
            l2=l2,
        )

    @property
    def cycle(self) -> list[Any] | None:
        return list(self._learner.config.cycle) or None

    def learn_one(self, y: float | None, x: Event | None = None) -> None:
        """Learn the next value. `None` or NaN is a step without one."""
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
        adapter = self._learner.adapter
        with adapter:
            draft = MultiStepForecast(self._learner.model)
            return [draft.for_row(adapter.row_of(x or {})) for x in xs or [{}] * horizon]

    def predict_one(self, x: Event) -> float:
        """Return what `run` would say of this event next: its forecast from a horizon before."""
        return self._learner.adapter.score_one(x)
