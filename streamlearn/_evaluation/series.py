"""The step and the cycles that forecasters have detected, and the irregular times."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamlearn._errors import DataError
from streamlearn._evaluation.report import ClockReport
from streamlearn._kernel.forecast import OUT_OF_ORDER, ForecastSolver
from streamlearn._kernel.model import Model
from streamlearn._spans import spelled

COUNTS = "events", "missing", "repeated", "backward", "uneven", "undated", "n_strays"


def _added_up(solvers: Sequence[ForecastSolver]) -> tuple[dict[str, int], list[float]]:
    """Return the clocks' counts, and the last stray time of each that has had one."""
    totals, strays = dict.fromkeys(COUNTS, 0), []
    for solver in solvers:  # One at a time, as the summaries of many series would be large.
        summary = solver.clock.summary()
        for name in COUNTS:
            totals[name] += int(summary[name])
        if summary["n_strays"]:
            strays.append(summary["stray_time"])
    return totals, strays


def check_times(models: Sequence[Model]) -> None:
    """Raise if the events so far have no time, or come newest first."""
    solvers = [model.solver for model in models if isinstance(model.solver, ForecastSolver)]
    totals, _ = _added_up(solvers)
    events, undated, backward = totals["events"], totals["undated"], totals["backward"]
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
    totals, strays = _added_up(solvers)
    report = ClockReport(
        step=spelled(step) if step else None,
        horizon=plan.horizon,
        cycles=list(dict.fromkeys(plan.cycle_names + ["year"] * plan.yearly)),
        missing_steps=totals["missing"],
        repeated_times=totals["repeated"],
        out_of_order=totals["backward"],
        off_step=totals["uneven"],
        without_time=totals["undated"],
    )
    if plan.closed_steps:
        report["closed_steps"] = plan.closed_steps
    if strays:
        report["stray_times"] = totals["n_strays"]
        stray = str(np.datetime64(round(max(strays)), "s"))
        report["stray_time"] = stray.removesuffix("T00:00:00").replace("T", " ")
    return report
