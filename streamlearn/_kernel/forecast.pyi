from collections.abc import Callable
from typing import Any, final

from streamlearn._kernel.features import Features
from streamlearn._kernel.losses import Loss
from streamlearn._kernel.model import Model, TimedSolver
from streamlearn._kernel.solver import Row, Solver, Stateful, Wrapper

@final
class IntervalEstimator(Stateful):
    def __init__(self, coverage: float) -> None: ...

@final
class WithInterval(Wrapper):
    def __init__(self, inner: Solver, coverage: float) -> None: ...

@final
class Clock(Stateful):
    def __init__(self, step: float) -> None: ...
    def summary(self) -> dict[str, Any]: ...
    def first_local_times(self) -> list[float]: ...

@final
class SeriesHistory(Stateful):
    def __init__(self, step: float, horizon: int, cycles: list[int], yearly: bool) -> None: ...

@final
class HorizonModel(Stateful):
    def __init__(self, steps: int, solver: Solver, coverage: float, loss: Loss) -> None: ...

@final
class ForecastSolver(TimedSolver):
    def __init__(
        self,
        new_solver: Callable[[], Solver],
        coverage: float,
        planner: Callable[[float | None], Any],
        has_times: bool,
        step: float,
        loss: Loss,
    ) -> None: ...
    @property
    def plan(self) -> Any: ...
    @property
    def has_times(self) -> bool: ...
    @property
    def clock(self) -> Clock: ...
    def steps_until(self, time: float, offset: float) -> int | None: ...

@final
class MultiStepForecast:
    def __init__(self, model: Model) -> None: ...
    def for_row(self, row: Row) -> tuple[float, float, float]: ...
    def for_features(
        self, features: Features, r: int, steps: int
    ) -> tuple[float, float, float]: ...
