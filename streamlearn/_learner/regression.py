"""The regression tasks. Prediction intervals and forecasts each wrap the plain solver."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache, partial

from streamlearn._errors import SettingsError
from streamlearn._kernel.exposure import WithExposure
from streamlearn._kernel.forecast import ForecastSettings, ForecastSolver, WithInterval
from streamlearn._kernel.model import SeriesBaselines
from streamlearn._kernel.pooling import Pooled, PooledInterval
from streamlearn._kernel.solver import Solver
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.forecast_plan import plan_for
from streamlearn._learner.known import feature_kind
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.tasks import Column, Task
from streamlearn._sources.cells.schema import Schema
from streamlearn._spans import seconds_in


class Regression(Task):
    def __init__(self, config: ModelConfig) -> None:
        self.config, self.has_band = config, config.interval is not None
        self.loss = config.regression_loss()

    def wrap(self, new_solver: Callable[[], Solver], schema: Schema) -> Solver:
        solver, coverage = new_solver(), self.config.interval
        solver = WithExposure(solver, self.loss) if self.config.exposure else solver
        return WithInterval(solver, coverage) if coverage else solver

    def pooled(self, new_solver: Callable[[], Solver]) -> tuple[Solver, Pooled]:
        coverage = self.config.interval
        pool = Pooled(new_solver, partial(WithInterval, coverage=coverage) if coverage else None)
        solver = WithExposure(pool, self.loss) if self.config.exposure else pool
        return PooledInterval(solver, pool) if coverage else solver, pool

    def adjust_schema(self, schema: Schema) -> Schema:
        least = self.loss.min_target
        return replace(schema, min_target=least if math.isfinite(least) else None)

    @property
    def outputs(self) -> int:
        return 2 if self.has_band else 0

    def columns(self, batch: PredictionBatch) -> dict[str, Column]:
        ends = {"lower": batch.outputs[:, 0], "upper": batch.outputs[:, 1]} if self.has_band else {}
        return super().columns(batch) | ends


class Forecasting(Regression):
    baselines = SeriesBaselines

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self._times: tuple[str, ...] = ()
        self._settings = ForecastSettings(
            cache(partial(plan_for, config)),
            self._kind_of,
            config.interval or 0.9,
            seconds_in(config.step),
            self.loss,
            config.basic_forecast,
            has_known=bool(config.known or config.cross),  # A cross may ask for the calendar.
        )
        self.reconfigure(config)

    def reconfigure(self, config: ModelConfig) -> None:
        self._settings.gaps_are_zero = config.gaps == "zero"
        self._settings.gaps_are_stated = config.gaps is not None

    def _kind_of(self, name: Hashable) -> tuple[bool, bool]:
        is_known, is_numeric = feature_kind(name, (*self.config.known, *self._times))
        return is_known or self.config.basic_forecast, is_numeric

    def wrap(self, new_solver: Callable[[], Solver], schema: Schema) -> Solver:
        self._times = schema.time
        # Replaying a log would miss another solver's divergence, passes and changes of settings.
        is_compact = bool(schema.by) and self.config.solver == "auto"
        return ForecastSolver(new_solver, self._settings, bool(schema.time), is_compact)

    def adjust_schema(self, schema: Schema) -> Schema:
        """The cycles replace a time's hour, weekday and month, unless a cross asks for those."""
        schema = replace(super().adjust_schema(schema), known=self.config.known)
        crosses = " ".join(schema.cross).casefold()
        if schema.time and not any(time.casefold() in crosses for time in schema.time):
            return replace(schema, calendar=False)
        return schema

    def check_schema(self, schema: Schema) -> None:
        spans = self.config.horizon, self.config.step, *self.config.cycle
        if not schema.time and any(isinstance(each, str) for each in spans):
            raise SettingsError("a span of time needs --time to name the column of times")
        if not schema.time and self.config.gaps:
            raise SettingsError("--gaps needs --time to name the column of times")


def task_for(config: ModelConfig) -> Task:
    return Forecasting(config) if config.horizon else Regression(config)
