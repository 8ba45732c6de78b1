"""The step and the cycles that forecasters have detected, and the irregular times."""

from collections import Counter
from collections.abc import Sequence

from streamlearn._evaluation.report import ClockReport
from streamlearn._kernel.forecast import ForecastSolver
from streamlearn._kernel.model import Model
from streamlearn._spans import spelled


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

    return ClockReport(
        step=spelled(step) if step else None,
        horizon=plan.horizon,
        cycles=list(dict.fromkeys(plan.cycle_names + ["year"] * plan.yearly)),
        missing_steps=total("missing"),
        repeated_times=total("repeated"),
        out_of_order=total("backward"),
        off_step=total("uneven"),
        without_time=total("undated"),
    )
