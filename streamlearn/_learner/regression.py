"""The regression tasks. Prediction intervals and forecasts each wrap the plain solver."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from streamlearn._errors import SettingsError
from streamlearn._kernel.exposure import WithExposure
from streamlearn._kernel.forecast import ForecastSolver, WithInterval
from streamlearn._kernel.model import SeriesBaselines
from streamlearn._kernel.solver import Solver
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.forecast_plan import plan_for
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

    def wrap(self, new_solver: Callable[[], Solver], schema: Schema) -> Solver:
        config = self.config
        planner, step = partial(plan_for, config), seconds_in(config.step)
        coverage, has_times = config.interval or 0.9, bool(schema.time)
        return ForecastSolver(new_solver, coverage, planner, has_times, step, self.loss)

    def adjust_schema(self, schema: Schema) -> Schema:
        """The cycles replace a time's hour, weekday and month, unless a cross asks for those."""
        schema = super().adjust_schema(schema)
        crosses = " ".join(schema.cross).casefold()
        if schema.time and not any(time.casefold() in crosses for time in schema.time):
            return replace(schema, calendar=False)
        return schema

    def check_schema(self, schema: Schema) -> None:
        spans = self.config.horizon, self.config.step, *self.config.cycle
        if not schema.time and any(isinstance(each, str) for each in spans):
            raise SettingsError("a span of time needs --time to name the column of times")


def task_for(config: ModelConfig) -> Task:
    return Forecasting(config) if config.horizon else Regression(config)
