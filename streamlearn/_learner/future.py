"""The coming steps of a series: their times, and their forecasts."""

from calendar import monthrange
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, timezone
from typing import NamedTuple, cast

import numpy as np

from streamlearn._errors import DataError
from streamlearn._kernel.features import Features
from streamlearn._kernel.forecast import ForecastSolver, MultiStepForecast
from streamlearn._kernel.model import Model
from streamlearn._learner.learner import Learner
from streamlearn._spans import DAY, MONTH

EPOCH = datetime(1970, 1, 1)


class ForecastRow(NamedTuple):
    time: datetime | int  # Without times, the row's number.
    prediction: float
    lower: float
    upper: float


def needed_columns(learner: Learner) -> list[str]:
    """Return the columns whose future values the user must give."""
    times = {name.strip().casefold() for name in learner.schema.time}
    return [name for name in learner.feature_columns() if name.casefold() not in times]


class FutureSteps:
    """The coming steps of one key's model. It needs rows only if the model has other columns."""

    def __init__(self, learner: Learner, model: Model) -> None:
        self._learner, self._model, self._solver = (
            learner,
            model,
            cast(ForecastSolver, model.solver),
        )
        self._rows: dict[int, tuple[Features, int]] = {}  # By step.
        self.horizon: int = self._solver.plan.horizon if self._solver.plan else 0
        self.in_days = bool(self.horizon) and (self._solver.plan.step or 0) >= DAY

    def add_row(self, features: Features, row: int, time: float, offset: float) -> None:
        """Use a row's features for the step at its time or, if it has none, for the next step."""
        step = self._solver.steps_until(time, offset)
        step = len(self._rows) + 1 if step is None else step
        if 1 <= step <= self.horizon:
            self._rows[step] = features, row

    def steps(self, needs_rows: bool) -> Iterator[ForecastRow]:
        forecasts = MultiStepForecast(self._model)
        for step, time in enumerate(self._times(), 1):
            if step in self._rows or not needs_rows:
                features, row = self._rows.get(step) or (self._calendar(time), 0)
                yield ForecastRow(time, *forecasts.for_features(features, row, step))

    def _calendar(self, time: datetime | int) -> Features:
        learner = self._learner
        columns = learner.schema.time[:1] if isinstance(time, datetime) else ()
        cells = [learner.reader.pairs(column, time, ()) for column in columns]
        codes = np.zeros(len(cells), np.intc)
        return Features([], [], cells, np.array([0, len(cells)]), codes)

    def _times(self) -> Sequence[datetime | int]:
        clock, steps = self._solver.clock.summary(), range(1, self.horizon + 1)
        if not self._solver.has_times:
            return range(int(clock["events"]) + 1, int(clock["events"]) + 1 + self.horizon)
        latest, step = clock["latest"], clock["step"]
        local = latest["time"] + latest["offset"]
        if self._learner.config.step and 0 < step <= DAY:
            local = (local / step + 1e-3) // 1 * step
        zone = timezone(timedelta(seconds=latest["offset"])) if latest["has_zone"] else None
        try:
            now = (EPOCH + timedelta(seconds=local)).replace(tzinfo=zone)
            if step % MONTH == 0:
                return [self._months_after(now, k * int(step // MONTH)) for k in steps]
            return [now + timedelta(seconds=k * step) for k in steps]
        except (OverflowError, ValueError):
            raise DataError("the next steps are past the year 9999") from None

    def _months_after(self, now: datetime, months: int) -> datetime:
        """The end of a short month may stand for a later day, which earlier times show."""
        day = now.day
        if day == monthrange(now.year, now.month)[1]:
            first_times = self._solver.clock.first_local_times()
            day = max(day, *((EPOCH + timedelta(seconds=time)).day for time in first_times))
        year, month = divmod(12 * now.year + now.month - 1 + months, 12)
        return now.replace(year, month + 1, min(day, monthrange(year, month + 1)[1]))
