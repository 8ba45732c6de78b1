"""The lines that end a run."""

from typing import cast

from streamlearn._evaluation.report import MetricValues, Report
from streamlearn._learner.catalogue import MODELS
from streamlearn._output.console import Console
from streamlearn._output.formatting import (
    BASELINES,
    counted,
    format_metrics,
    format_number,
    format_table,
    metric_title,
)
from streamlearn._output.labels import has_rare_class, label_details, rare_class_lines
from streamlearn._output.series import band_lines, clock_lines


def main_metric(report: Report) -> str:
    return str(next(iter(report["recent"])))


def heading(report: Report) -> str:
    target = f", predicting {report['target']!r}" if report.get("target") else ""
    return f"{MODELS[report['model']].title}, {report['solver']} solver{target}"


def warn_if_sorted(report: Report, console: Console) -> None:
    if report.get("sorted_by_label"):
        console.warn(
            "the rows are sorted by label, so these scores mean nothing; "
            "`streamlearn fit` shuffles a table before it learns"
        )


def summary(report: Report) -> list[str]:
    lines = [counts_line(report)]
    if report["labelled"] > report.get("warm_up", 0):
        lines += [*rare_class_lines(report), _scores_line(report), _baselines_line(report)]
        lines += [*band_lines(report), *label_details(report)]
    if clock := report.get("clock"):
        lines += clock_lines(clock)
    if "converged" in report:
        verdict = (
            "Converged: no mistake" if report["converged"] else "Did not converge: still learning"
        )
        lines.append(f"{verdict} in pass {report['epoch']}.")
    return lines + _worst_keys(report)


def counts_line(report: Report) -> str:
    """Say what became of every row."""
    labelled = "held out and scored" if report.get("validation") == "holdout" else "labelled"
    parts = [counted(report["events"], "event"), f"{report['labelled']:,} {labelled}"]
    parts.append(f"{counted(report['skipped'], 'row')} skipped")
    if report["bad_cells"]:
        parts.append(counted(report["bad_cells"], "bad cell"))
    others = "defaulted", "pending", "expired", "unmatched", "repeated", "clipped", "not_learned"
    parts += [
        f"{count:,} {name.replace('_', ' ')}" for name in others if (count := report.get(name))
    ]
    if report.get("warm_up"):
        parts.append(f"{report['warm_up']:,} in warm-up")
    return ", ".join(parts) + "."


def _scores_line(report: Report) -> str:
    metrics, main = report["metrics"], main_metric(report)
    names = [name for name in ("rmse", "mae", "r2", main) if name in metrics]
    scores = format_metrics(metrics, *names, prefix="training " * (report["epoch"] > 1))
    positive = f"; class 1 is {report['positive']!r}" if report.get("positive") else ""
    return f"{scores}, recently {format_number(report['recent'][main], main)}{positive}."


def _baselines_line(report: Report) -> str:
    metric = main_metric(report)
    baselines = {BASELINES[name]: of[metric] for name, of in report["baselines"].items()}
    text = ", ".join(f"{name} {format_number(value, metric)}" for name, value in baselines.items())
    sign, ours = -1 if metric == "accuracy" else 1, report["metrics"][metric]
    losses = {name: sign * value for name, value in baselines.items() if value is not None}
    # A rare class is worth finding even at a cost in accuracy, so that is no verdict there.
    if ours is not None and losses and not has_rare_class(report):
        best = min(losses, key=losses.__getitem__)
        if losses[best] < sign * ours:
            text += ". The model is behind" + f": {best} wins" * ("clock" in report)
    unit = "" if metric == "accuracy" else f" ({metric_title(metric)})"
    return f"Baselines{unit}: {text}."


def _worst_keys(report: Report) -> list[str]:
    metric = main_metric(report)
    rows = [
        [
            key["key"],
            f"{key['labelled']:,}",
            format_number(cast(MetricValues, key)[metric], metric),
        ]
        for key in report.get("worst_keys", ())
    ]
    if not rows:
        return []
    titles = [f"worst of {counted(report['keys'], 'key')}", "labelled", metric_title(metric)]
    return ["", *format_table([titles, *rows])]
