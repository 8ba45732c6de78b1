"""Numbers and tables as text."""

from collections.abc import Mapping, Sequence

from streamlearn._output.console import printable

TITLES = {"mse": "MSE", "rmse": "RMSE", "mae": "MAE", "r2": "R²", "f1": "F1"}
TITLES |= {"log_loss": "log loss", "macro_f1": "macro F1", "auc": "AUC"}
PERCENT_METRICS = {"accuracy", "precision", "recall", "f1", "macro_f1", "coverage"}
BASELINES = {"mean": "running mean", "majority": "majority label", "last": "last label"}
BASELINES |= {"seasonal": "a cycle ago"}


def metric_title(metric: str) -> str:
    return TITLES.get(metric, metric)


def format_number(value: float | None, metric: str = "") -> str:
    """Write a number in at most nine characters."""
    if value is None:
        return "-"
    if metric in PERCENT_METRICS:
        return percent(value)
    if metric == "auc":
        return f"{value:.3f}"
    if 1000 <= abs(value) < 1e6:
        return f"{value:,.0f}"
    return next(text for digits in "4321" if len(text := f"{value + 0:.{digits}g}") <= 9)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def format_metrics(values: Mapping[str, float | None], *names: str, prefix: str = "") -> str:
    """Return the start of a sentence, such as `Log loss 0.26, AUC 0.958`."""
    text = ", ".join(f"{metric_title(name)} {format_number(values[name], name)}" for name in names)
    return (prefix + text)[0].upper() + (prefix + text)[1:]


def count_within(count: int, width: int) -> str:
    return text if len(text := f"{count:,}") <= width else format_number(float(count))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align the first column to the left and the rest to the right. A short row may run over."""
    cells = [[printable(cell) for cell in row] for row in rows]
    full = [row for row in cells if len(row) == len(cells[0])]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]
    first = max(len(row[0]) for row in cells)
    return [
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    ]
