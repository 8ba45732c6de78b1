"""The step and the cycles that forecasters have detected, and the irregular times."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamlearn._errors import DataError
from streamlearn._evaluation.report import ClockReport
from streamlearn._kernel.forecast import OUT_OF_ORDER, ForecastSolver
from streamlearn._kernel.model import Model
from streamlearn._spans import spelled


def check_times(models: Sequence[Model]) -> None:
    """Raise if the events so far have no time, or come newest first."""
    solvers = [model.solver for model in models if isinstance(model.solver, ForecastSolver)]
    summaries = [solver.clock.summary() for solver in solvers]
    events, undated, backward = (
        sum(each[name] for each in summaries) for name in ("events", "undated", "backward")
    )
    if events and undated == events:
        raise DataError(
            "no row has a usable time, so nothing can be forecast; see --time and --time-format"
        )
    if backward > max(1, (events - len(solvers)) * 0.75):
        raise DataError(OUT_OF_ORDER)


def clock_report(models: Sequence[Model]) -> ClockReport | None:
    """Add up the counts of all keys, and give the plan that most of them have."""
    solvers = [model.solver for model in models if isinstance(model.solver, ForecastSolver)]
    plans = [solver.plan for solver in solvers if solver.plan]
    if not plans:
        return None
    [(step, _)] = Counter(plan.step for plan in plans).most_common(1)
    plan = next(plan for plan in plans if plan.step == step)
    summaries = [solver.clock.summary() for solver in solvers]

    def total(name: str) -> int:
        return int(sum(each[name] for each in summaries))

    report = ClockReport(
        step=spelled(step) if step else None,
        horizon=plan.horizon,
        cycles=list(dict.fromkeys(plan.cycle_names + ["year"] * plan.yearly)),
        missing_steps=total("missing"),
        repeated_times=total("repeated"),
        out_of_order=total("backward"),
        off_step=total("uneven"),
        without_time=total("undated"),
    )
    if plan.closed_steps:
        report["closed_steps"] = plan.closed_steps
    if strays := [each["stray_time"] for each in summaries if each["n_strays"]]:
        report["stray_times"] = total("n_strays")
        stray = str(np.datetime64(round(max(strays)), "s"))
        report["stray_time"] = stray.removesuffix("T00:00:00").replace("T", " ")
    return report
