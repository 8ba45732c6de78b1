"""The horizon and the cycles of a forecast, in steps, once the series' step is known."""

import math

import numpy as np
from numpy.typing import NDArray

from streamlearn._errors import DataError
from streamlearn._learner.config import MAX_STEPS, ModelConfig
from streamlearn._spans import DAY, HOUR, MINUTE, WEEK, YEAR, Span, seconds_in, spelled
from streamlearn._startup import frozen_dataclass

CYCLES = {"minute": MINUTE, "hour": HOUR, "day": DAY, "week": WEEK, "year": YEAR}
LONGEST_CYCLE = WEEK // MINUTE  # In steps. `--cycle` may ask for a longer one.
SHORTER_HORIZONS = (1, 4, 16, 64, 256)  # These get models too, for the steps before the horizon.


@frozen_dataclass
class ForecastPlan:
    step: float | None  # In seconds, unless a step is a row.
    horizon: int
    cycles: list[int]  # In steps, the shorter first.
    cycle_names: list[str]
    yearly: bool  # Whether there is an annual curve, and for days also holidays.
    closed_steps: int  # In each week.

    @property
    def horizons(self) -> list[int]:
        shorter = [steps for steps in SHORTER_HORIZONS if steps == 1 or 2 * steps <= self.horizon]
        return sorted({*shorter, self.horizon})


def plan_for(config: ModelConfig, step: float | None, closed: tuple[int, ...]) -> ForecastPlan:
    """`closed` has the phases of the week that are not counted as steps."""

    def steps_in(length: Span | None) -> float:
        steps = seconds_in(length) / step if step and isinstance(length, str) else int(length or 0)
        if steps > MAX_STEPS:
            raise DataError(
                f"{length} is {steps:,.0f} steps of {spelled(step or 0)}, and the limit is "
                f"{MAX_STEPS:,}; give a longer --step"
            )
        return steps

    if config.cycle or not step:
        names: dict[float, str] = {seconds: name for name, seconds in CYCLES.items()}
        found = {round(steps_in(each)): each for each in config.cycle}
        cycles = {
            steps: names.get(steps * (step or 0), f"{steps} steps" if steps == each else str(each))
            for steps, each in sorted(found.items())
            if steps > 1
        }
    else:
        cycles = dict(list(_natural_cycles(step).items())[-2:])
    yearly = not config.cycle and DAY <= (step or 0) <= WEEK
    horizon = max(1, math.ceil(steps_in(config.horizon) - 0.05))
    if step and closed:
        is_open = ~np.isin(np.arange(round(WEEK / step)), closed)
        if isinstance(config.horizon, str):
            horizon = max(_open_steps_in(horizon, is_open))
        in_steps = {each for each in config.cycle if isinstance(each, int)}
        lengths = {n: {n} if n in in_steps else _open_steps_in(n, is_open) for n in cycles}
        # A day is a cycle only if each day that opens has the same number of steps.
        counted = {max(lengths[n]): name for n, name in cycles.items() if len(lengths[n]) == 1}
        cycles = {steps: name for steps, name in sorted(counted.items()) if steps > 1}
    return ForecastPlan(step, horizon, list(cycles), list(cycles.values()), yearly, len(closed))


def _open_steps_in(steps: int, is_open: NDArray[np.bool_]) -> set[int]:
    """Return how many of this many steps may be open, if they start at an opening."""
    weeks, rest = divmod(steps, len(is_open))
    totals = np.concatenate([[0], np.cumsum(np.tile(is_open, 2))])
    starts = np.flatnonzero(is_open & ~np.roll(is_open, 1))
    return set((weeks * is_open.sum() + totals[starts + rest] - totals[starts]).tolist())


def _natural_cycles(step: float) -> dict[int, str]:
    """Return the calendar's cycles that are close to a whole number of steps.

    A year of daily steps is left out, as it has terms of its own.
    """
    lengths = {name: seconds / step for name, seconds in CYCLES.items()}
    return {
        round(steps): name
        for name, steps in lengths.items()
        if 2 <= round(steps) <= LONGEST_CYCLE
        and abs(round(steps) / steps - 1) < 0.005
        and (name != "year" or step > DAY)
    }
