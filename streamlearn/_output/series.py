"""What a summary says of prediction bands and of a series' times."""

from streamlearn._evaluation.report import ClockReport, Report
from streamlearn._kernel.forecast import OUT_OF_ORDER
from streamlearn._output.formatting import counted, format_number

FEW_EVENTS = 20  # Too few to judge their times by.
NO_SERIES = "no series has two different times, so nothing can be forecast; see --time and --by"


def band_lines(report: Report) -> list[str]:
    if "coverage" not in (metrics := report["metrics"]):
        return []
    held, width = format_number(metrics["coverage"], "coverage"), format_number(metrics["width"])
    return [f"The band held {held} of the targets, and was {width} wide on average."]


def clock_lines(clock: ClockReport) -> list[str]:
    ahead = counted(clock["horizon"], "step" if clock["step"] else "row")
    step = f" of {clock['step']}" if clock["step"] else ""
    cycles = f"cycles: {', '.join(clock['cycles'])}" if clock["cycles"] else "no cycles"
    if "closed_steps" in clock:
        cycles += f"; {counted(clock['closed_steps'], 'step')} of each week closed"
    hint = "" if clock["step"] or clock["cycles"] else " (--time or --cycle gives them)"
    counts = {
        "missing step": clock["missing_steps"],
        "repeated time": clock["repeated_times"],
        "backward jump": clock["out_of_order"],
        "uneven gap": clock["off_step"],
        "empty time": clock["without_time"],
        "stray time": clock.get("stray_times", 0),
    }
    odd = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    return [f"Forecasts {ahead}{step} ahead; {cycles}{hint}.", *([f"Clock: {odd}."] if odd else [])]


def stray_warning(clock: ClockReport) -> str:
    return (
        f"{counted(clock['stray_times'], 'time')} far from the rest, such as "
        f"{clock['stray_time']}, and not learned; correct any that is a mistake"
    )


def clock_problem(report: Report) -> str | None:
    """Return what keeps most of the events from making a series, if anything does."""
    clock, events = report.get("clock"), report["events"]
    if "clock" not in report or events < FEW_EVENTS:
        return None
    if clock is None:
        return NO_SERIES
    if clock["out_of_order"] > events / 4:
        return OUT_OF_ORDER
    if clock["off_step"] > events / 4:
        return (
            "the times are too irregular to forecast well; give --step, such as --step 1h, to "
            "forecast the mean in each step, or leave out --time to count in rows"
        )
    if clock["repeated_times"] >= events * 0.45:
        return "many rows share a time, and are averaged; if they are several series, give --by"
    return None
