"""A run's reports, as a table for people or as JSON Lines."""

from streamlearn._evaluation.report import Report
from streamlearn._output.console import Console
from streamlearn._output.formatting import count_within, format_number, metric_title
from streamlearn._output.summary import heading, main_metric, summary, warn_if_sorted

# The live table's metrics with their widths, under the first of these metrics that a report has.
COLUMNS = {
    "log_loss": {"accuracy": 8, "log_loss": 9, "macro_f1": 9, "auc": 6},
    "accuracy": {"accuracy": 8, "precision": 9, "recall": 6, "f1": 6, "updates": 9},
    "deviance": {"deviance": 9, "rmse": 9, "mae": 9, "r2": 9},
    "pinball": {"pinball": 9, "rmse": 9, "mae": 9, "r2": 9},
    "mse": {"mse": 9, "rmse": 9, "mae": 9, "r2": 9},
}
CAPTIONS = {
    "training": "Training error, on events that the model has seen before:",
    "holdout": "On the rows that were held out of those passes:",
}


class JsonReports:
    def __init__(self, console: Console) -> None:
        self._console = console

    def write(self, report: Report) -> None:
        if report["final"]:
            warn_if_sorted(report, self._console)
        self._console.json(report if report["final"] else {**report, **self._time()})

    def alarm(self, event: int) -> None:
        self._console.json({"final": False, "drift": True, "event": event} | self._time())

    def _time(self) -> dict[str, str]:
        return {"time": now} if (now := self._console.timestamp()) else {}


class TextReports:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._last: tuple[int, int, int] | None = None  # The last row's epoch, events and labels.
        self._validation = ""

    def write(self, report: Report) -> None:
        console, metric, training = self._console, main_metric(report), report["epoch"] > 1
        shown = next(columns for mark, columns in COLUMNS.items() if mark in report["metrics"])
        widths = 10, *shown.values(), *((7, 8, 7) if metric == "accuracy" else (9, 9, 9, 9))
        cells = {
            metric_title(name): format_number(report["metrics"].get(name), name) for name in shown
        }
        if "updates" in shown:
            cells["updates"] = count_within(report["updates"], shown["updates"])
        cells["recent"] = format_number(report["recent"][metric], metric)
        cells |= {
            name: format_number(of[metric], metric) for name, of in report["baselines"].items()
        }
        count = report["epoch"] if training else report["events"]
        cells = {"pass" if training else "events": count_within(count, widths[0])} | cells
        widths = widths[: len(cells)]

        if self._last is None:
            console.line(heading(report), "bold")
        if report["validation"] != self._validation:
            self._validation = report["validation"]
            if self._validation in CAPTIONS:
                console.line(CAPTIONS[self._validation])
            console.line(f"{'baselines':>{sum(widths) + len(cells) - 1}}", "dim")
            console.line(" ".join(map(str.rjust, cells, widths)), "bold")
        position = report["epoch"], report["events"], report["labelled"]
        if position != self._last:
            row = *map(str.rjust, cells.values(), widths), console.timestamp()
            console.line(" ".join(row).rstrip())
        self._last = position
        if report["final"]:
            for line in ["", *summary(report)]:
                console.line(line)
            warn_if_sorted(report, console)

    def alarm(self, event: int) -> None:
        text = f"{self._console.timestamp()} Drift at event {event:,}: the error has risen."
        self._console.line(text.lstrip(), "bold yellow")
