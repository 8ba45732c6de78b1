"""A run's reports, as a table for people or as JSON Lines."""

from streamlearn._evaluation.report import Report
from streamlearn._learner.catalogue import MODELS
from streamlearn._output.console import Console
from streamlearn._output.formatting import (
    BASELINES,
    count_within,
    counted,
    format_number,
    format_table,
    metric_title,
)
from streamlearn._output.labels import label_details, label_headline
from streamlearn._output.series import band_lines, clock_lines

# The live table's metrics with their widths, by a metric that marks the kind of report.
COLUMNS = {
    "log_loss": {"accuracy": 8, "log_loss": 9, "macro_f1": 9, "auc": 6},
    "accuracy": {"accuracy": 8, "precision": 9, "recall": 6, "f1": 6, "updates": 9},
    "mse": {"mse": 9, "rmse": 9, "mae": 9, "r2": 9},
}


def main_metric(report: Report) -> str:
    return str(next(iter(report["recent"])))


def heading(report: Report) -> str:
    target = f", predicting {report['target']!r}" if report.get("target") else ""
    return f"{MODELS[report['model']].title}, {report['solver']} solver{target}"


def accounting(report: Report) -> str:
    """Say what became of every row."""
    parts = [counted(report["events"], "event"), f"{report['labelled']:,} labelled"]
    parts.append(f"{counted(report['skipped'], 'row')} skipped")
    if report["bad_cells"]:
        parts.append(counted(report["bad_cells"], "bad cell"))
    others = "pending", "expired", "unmatched", "repeated", "clipped", "not_learned"
    parts += [
        f"{count:,} {name.replace('_', ' ')}" for name in others if (count := report.get(name))
    ]
    return ", ".join(parts) + "."


def summary(report: Report) -> list[str]:
    metric = main_metric(report)
    ours = report["metrics"][metric]
    name = metric_title(metric) if report["epoch"] == 1 else f"training {metric_title(metric)}"
    lines = [accounting(report)]
    if report["labelled"]:
        recent = format_number(report["recent"][metric], metric)
        positive = f"; class 1 is {report['positive']!r}" if report.get("positive") else ""
        lines += label_headline(report)
        value = format_number(ours, metric)
        lines.append(f"{name[0].upper()}{name[1:]} {value}, recently {recent}{positive}.")
        baselines = {BASELINES[name]: of[metric] for name, of in report["baselines"].items()}
        naive = ", ".join(
            f"{name} {format_number(value, metric)}" for name, value in baselines.items()
        )
        sign = 1 if metric == "mse" else -1
        known = {name: sign * value for name, value in baselines.items() if value is not None}
        if ours is not None and known and min(known.values()) < sign * ours:
            winner = f": {min(known, key=known.__getitem__)} wins" if "clock" in report else ""
            naive += f". The model is behind{winner}"
        lines += [f"Baselines: {naive}.", *band_lines(report)]
        lines += label_details(report)
    if clock := report.get("clock"):
        lines += clock_lines(clock)
    if "converged" in report:
        verdict = (
            "Converged: no mistake" if report["converged"] else "Did not converge: still learning"
        )
        lines.append(f"{verdict} in pass {report['epoch']}.")
    if report.get("worst_keys"):
        rows = [
            [w["key"], f"{w['labelled']:,}", format_number(w.get("mse", w.get("accuracy")), metric)]
            for w in report["worst_keys"]
        ]
        lines += [
            "",
            *format_table(
                [
                    [
                        f"worst of {counted(report['keys'], 'key')}",
                        "labelled",
                        metric_title(metric),
                    ],
                    *rows,
                ]
            ),
        ]
    return lines


class JsonReports:
    def __init__(self, console: Console) -> None:
        self._console = console

    def write(self, report: Report) -> None:
        self._console.json(report)

    def alarm(self, event: int) -> None:
        self._console.json({"final": False, "drift": True, "event": event})


class TextReports:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._last: tuple[int, int, int] | None = None  # The last row's epoch, events and labels.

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
        if self._last is None or training > (self._last[0] > 1):
            if training:
                console.line("Training error, on events that the model has seen before:")
            console.line(f"{'baselines':>{sum(widths) + len(cells) - 1}}", "dim")
            console.line(" ".join(map(str.rjust, cells, widths)), "bold")
        position = report["epoch"], report["events"], report["labelled"]
        if position != self._last:
            console.line(" ".join(map(str.rjust, cells.values(), widths)))
        self._last = position
        if report["final"]:
            for line in ["", *summary(report)]:
                console.line(line)

    def alarm(self, event: int) -> None:
        self._console.line(f"Drift at event {event:,}: the error has risen.", "bold yellow")
