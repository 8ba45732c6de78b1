"""The coming steps of a series: their times, and their forecasts."""

from calendar import monthrange
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple, cast

import numpy as np

from streamlearn._errors import DataError, SettingsError
from streamlearn._kernel.features import Features
from streamlearn._kernel.forecast import MAX_STEPS_PAST_HORIZON, ForecastSolver, MultiStepForecast
from streamlearn._kernel.model import Model
from streamlearn._learner.known import is_among
from streamlearn._learner.learner import Learner
from streamlearn._spans import DAY, MONTH

EPOCH = datetime(1970, 1, 1)
FEW_TIMES = 10

Moment = tuple[float, float]  # Seconds since 1970, and the offset of local time.


class ForecastRow(NamedTuple):
    time: datetime | int  # Without times, the row's number.
    prediction: float
    lower: float
    upper: float


def needed_columns(learner: Learner) -> list[str]:
    """Return the columns whose future values the user must give."""
    columns, known = learner.feature_columns(), learner.config.known
    if not learner.config.basic_forecast:  # JSON has no header, so `columns` may lack some.
        unlisted = [name.strip() for name in known if not is_among(name, columns)]
        columns = [name for name in columns if is_among(name, known)] + unlisted
    return [name for name in columns if not is_among(name, learner.schema.time)]


def latest_time(learner: Learner) -> Moment | None:
    """With `--gaps zero`, return the latest time of any key. The others had zeros up to then."""
    if learner.config.gaps != "zero":
        return None
    clocks = [cast(ForecastSolver, model.solver).clock.summary() for model in learner.keys.models]
    times = [(each["latest"]["time"], each["latest"]["offset"]) for each in clocks if each["step"]]
    return max(times, default=None)


def keys_of_unsure_step(learner: Learner) -> dict[str, None]:
    """With `--gaps zero` a key may have so few rows that its step is a coincidence. Return those
    whose step is not the commonest.
    """
    keys = learner.keys.index if learner.config.gaps == "zero" and not learner.config.step else ()
    steps, few = Counter[float](), {}
    for key in keys:
        clock = cast(ForecastSolver, learner.model_of(key).solver).clock.summary()
        steps[clock["step"]] += clock["n_first_times"] - 1
        if clock["step"] and clock["n_first_times"] < FEW_TIMES:
            few[key] = clock["step"]
    return {key: None for key, step in few.items() if step != steps.most_common(1)[0][0]}


class FutureSteps:
    """The coming steps of one key's model. It needs rows only if the model has known columns.

    They follow `now` if that is given. There is a horizon of them, or those up to `until`.
    """

    def __init__(
        self,
        learner: Learner,
        model: Model,
        now: Moment | None = None,
        until: datetime | int | None = None,
    ) -> None:
        self._learner, self._model = learner, model
        self._solver = solver = cast(ForecastSolver, model.solver)
        self._rows: dict[int, tuple[Features, int]] = {}  # By step.
        self._n_zeros = max(solver.steps_until(*now) or 0, 0) if now else 0
        if self._n_zeros > MAX_STEPS_PAST_HORIZON:
            self._n_zeros = 0
        self.horizon: int = solver.plan.horizon if solver.plan else 0
        self.in_days = bool(self.horizon) and (solver.plan.step or 0) >= DAY
        self.length = (
            self._count_until(until) if until is not None and self.horizon else self.horizon
        )

    def _count_until(self, until: datetime | int) -> int:
        limit = self.horizon + MAX_STEPS_PAST_HORIZON
        for step in range(1, limit + 2):
            time: Any = self._time_of(step)
            if isinstance(until, datetime) and not (until.tzinfo and time.tzinfo):
                time = time.replace(tzinfo=until.tzinfo)
            if time > until:
                return step - 1
        raise SettingsError(f"--until is more than the limit of {limit:,} steps away")

    def add_row(self, features: Features, row: int, time: float, offset: float) -> None:
        """Use a row's features for the step at its time or, if it has none, for the next step."""
        step = self._solver.steps_until(time, offset)
        step = len(self._rows) + 1 if step is None else step - self._n_zeros
        if 1 <= step <= self.length:
            self._rows[step] = features, row

    def steps(self, needs_rows: bool) -> Iterator[ForecastRow]:
        forecasts = MultiStepForecast(self._model, self._n_zeros)
        for step in range(1, self.length + 1):
            if step in self._rows or not needs_rows:
                time = self._time_of(step)
                features, row = self._rows.get(step) or (self._calendar(time), 0)
                yield ForecastRow(time, *forecasts.for_features(features, row, step))

    def _calendar(self, time: datetime | int) -> Features:
        learner = self._learner
        columns = learner.schema.time[:1] if isinstance(time, datetime) else ()
        cells = [learner.reader.pairs(column, time, ()) for column in columns]
        codes = np.zeros(len(cells), np.intc)
        return Features([], [], cells, np.array([0, len(cells)]), codes)

    def _time_of(self, coming_step: int) -> datetime | int:
        clock = self._solver.clock.summary()
        if not self._solver.has_times:
            return int(clock["events"]) + coming_step
        k = self._solver.with_closed(self._n_zeros + coming_step)
        latest, step = clock["latest"], clock["step"]
        local = latest["time"] + latest["offset"]
        if self._learner.config.step and 0 < step <= DAY:
            local = (local / step + 1e-3) // 1 * step
        zone = timezone(timedelta(seconds=latest["offset"])) if latest["has_zone"] else None
        try:
            now = (EPOCH + timedelta(seconds=local)).replace(tzinfo=zone)
            if step % MONTH == 0:
                return self._months_after(now, k * int(step // MONTH))
            return now + timedelta(seconds=k * step)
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
