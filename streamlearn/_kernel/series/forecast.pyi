from collections.abc import Callable
from typing import Any

from streamlearn._kernel.head import Head
from streamlearn._kernel.series.clock import Clock

class Forecast(Head):
    def __init__(
        self,
        new_head: Callable[[], Head],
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
    def steps_until(self, time: float, offset: float) -> int | None: ...
