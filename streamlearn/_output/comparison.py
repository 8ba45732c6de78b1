"""The table that `compare` prints."""

from streamlearn._evaluation.report import Report
from streamlearn._output.formatting import (
    BASELINES,
    format_number,
    format_table,
    metric_title,
    percent,
)
from streamlearn._output.series import clock_lines
from streamlearn._output.summary import counts_line


def comparison_table(report: Report) -> list[str]:
    classes = "majority" in report["baselines"]
    metrics: tuple[str, ...] = ("accuracy", "mse") if classes else ("mse",)
    reported = {name for row in report["candidates"] for name in row["metrics"]}
    metrics += tuple(name for name in ("log_loss", "deviance", "pinball") if name in reported)
    metrics += ("coverage", "width") * ("width" in reported)
    # The candidates share a main metric, unless their losses differ.
    mains = {next(iter(row["recent"])) for row in report["candidates"]} & {*metrics}
    main = mains.pop() if len(mains) == 1 else metrics[0]
    metrics = tuple(dict.fromkeys([main, *metrics]))
    rows = [
        [
            "candidate",
            metric_title(main),
            "recent",
            *map(metric_title, metrics[1:]),
            "updated",
            "mean step",
        ]
    ]
    notes = []
    for row in report["candidates"]:
        name = row["name"]
        if row["error"]:
            outcome = "diverged" if row["diverged"] else "failed"
            rows.append([name, f"{outcome} at event {row['failed_at']:,}"])
            notes += [] if row["diverged"] else [f"{name}: {row['error']}"]
            continue
        first, *others = (format_number(row["metrics"].get(metric), metric) for metric in metrics)
        updates = percent(row["update_share"]), format_number(row["mean_update"])
        rows.append([name, first, format_number(row["recent"].get(main), main), *others, *updates])
        if row.get("drift_alarms"):
            notes.append(f"{name}: drift at event {', '.join(map(str, row['drift_alarms'][-5:]))}")
    for name, values in report["baselines"].items():
        first, *others = (format_number(values.get(metric), metric) for metric in metrics)
        rows.append([f"({BASELINES[name]})", first, "", *others, "", ""])

    positive = f" (class 1 is {report['positive']!r})" if report.get("positive") else ""
    lines = [f"Predicting {report['target']!r}{positive}. {counts_line(report)}"]
    if clock := report.get("clock"):
        lines += clock_lines(clock)
    if any(row["epoch"] > 1 for row in report["candidates"]):
        lines.append("These are training errors, from each candidate's last pass.")
    return [*lines, "", *format_table(rows), *notes]
