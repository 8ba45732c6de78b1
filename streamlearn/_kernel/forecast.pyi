from collections.abc import Callable
from typing import Any, final

from streamlearn._arrays import Floats, Indices
from streamlearn._kernel.features import Features
from streamlearn._kernel.losses import Loss
from streamlearn._kernel.model import Model, TimedSolver
from streamlearn._kernel.solver import Row, Solver, Stateful, Wrapper

MAX_STEPS_PAST_HORIZON: int
OUT_OF_ORDER: str

@final
class IntervalEstimator(Stateful):
    def __init__(self, coverage: float) -> None: ...

@final
class WithInterval(Wrapper):
    def __init__(self, inner: Solver, coverage: float) -> None: ...

@final
class OpenSteps(Stateful):
    def __init__(self, step: float, period: int) -> None: ...
    def closed_phases(self) -> tuple[int, ...]: ...

@final
class Clock(Stateful):
    def __init__(self, step: float, is_basic: bool) -> None: ...
    def summary(self) -> dict[str, Any]: ...
    def first_local_times(self) -> list[float]: ...

@final
class OtherColumns: ...

@final
class SeriesHistory(Stateful):
    def __init__(
        self,
        step: float,
        horizon: int,
        cycles: list[int],
        yearly: bool,
        columns: OtherColumns,
        open_steps: OpenSteps,
        is_basic: bool,
    ) -> None: ...

@final
class KnownEffects(Stateful): ...

@final
class HorizonModel(Stateful):
    def __init__(
        self, steps: int, solver: Solver, coverage: float, loss: Loss, is_basic: bool
    ) -> None: ...

@final
class LogCursor:
    def __init__(self) -> None: ...

@final
class EventLog:
    def __init__(self) -> None: ...

@final
class ForecastSettings:
    gaps_are_zero: bool
    gaps_are_stated: bool
    def __init__(
        self,
        planner: Callable[[float | None, tuple[int, ...]], Any],
        kind_of: Callable[[Any], tuple[bool, bool]],
        coverage: float,
        step: float,
        loss: Loss,
        is_basic: bool,
        has_known: bool,
    ) -> None: ...

@final
class TimeOrder:
    def add(self, keys: Indices, times: Floats) -> None: ...
    @property
    def needs_sorting(self) -> bool: ...

@final
class ForecastSolver(TimedSolver):
    def __init__(
        self,
        new_solver: Callable[[], Solver],
        settings: ForecastSettings,
        has_times: bool,
        is_compact: bool = False,
    ) -> None: ...
    @property
    def plan(self) -> Any: ...
    @property
    def has_times(self) -> bool: ...
    @property
    def clock(self) -> Clock: ...
    def steps_until(self, time: float, offset: float) -> int | None: ...
    def with_closed(self, steps: int) -> int: ...

@final
class LogReplay:
    def __init__(self, compact: ForecastSolver) -> None: ...

@final
class MultiStepForecast:
    def __init__(self, model: Model, n_zeros: int = 0) -> None: ...
    def for_row(self, row: Row) -> tuple[float, float, float]: ...
    def for_features(
        self, features: Features, r: int, steps: int
    ) -> tuple[float, float, float]: ...
