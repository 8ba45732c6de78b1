from collections.abc import Callable
from typing import Any

from streamlearn._kernel.model import TimedSolver
from streamlearn._kernel.series.clock import Clock
from streamlearn._kernel.solver import Solver

class Forecast(TimedSolver):
    def __init__(
        self,
        new_solver: Callable[[], Solver],
        share: float,
        planner: Callable[[float | None], Any],
        timed: bool,
        step: float,
    ) -> None: ...
    @property
    def plan(self) -> Any: ...
    @property
    def timed(self) -> bool: ...
    @property
    def clock(self) -> Clock: ...
    def own_terms(self, features: list[str]) -> list[tuple[str, float, float]]: ...
    def steps_until(self, time: float, offset: float) -> int | None: ...
