"""The panels for probabilities: precision against recall and reliability, or the confusions."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import PercentFormatter

from streamlearn._evaluation.metrics.auc import RocAuc
from streamlearn._evaluation.metrics.confusion import ConfusionMatrix
from streamlearn._evaluation.metrics.probabilities import Calibration
from streamlearn._evaluation.validation import Validation
from streamlearn._output.console import printable

MAX_LABELS_SHOWN = (
    26  # In a confusion matrix. Of more, it shows those that are most often confused.
)
RELIABILITY_BINS = 10
REFERENCE = "0.8"  # A grey that the legend does not use for any baseline.


def label_panels(candidates: Mapping[str, Validation]) -> list[Callable[[Axes], None]]:
    metric_sets = [validation.metrics for validation in candidates.values()]
    confusion = next(filter(None, (each.find(ConfusionMatrix) for each in metric_sets)), None)
    if confusion is None:
        return []
    panels: list[Callable[[Axes], None]] = []
    if confusion.task.has_positive_class:
        label = _shortened(confusion.task.labels.texts[1])
        panels.append(
            partial(_precision_and_recall, label, [each.find(RocAuc) for each in metric_sets])
        )
        panels.append(
            partial(_reliability, label, [each.find(Calibration) for each in metric_sets])
        )
    return panels + [partial(_confusions, confusion)] * (len(confusion.matrix) > 2)


def _precision_and_recall(label: str, rankings: list[RocAuc | None], axes: Axes) -> None:
    for i, ranking in enumerate(rankings):
        if ranking and ranking.arrays["bins"][:, 2].any():
            others, true_positives = np.cumsum(ranking.arrays["bins"][::-1, 1:], axis=0).T
            axes.plot(
                true_positives / true_positives[-1],
                true_positives / (true_positives + others),
                f"C{i}",
                linewidth=1.5,
            )
            base_rate = true_positives[-1] / (true_positives[-1] + others[-1])
            axes.axhline(base_rate, color=REFERENCE, linewidth=1)
            axes.text(0, base_rate + 0.01, "base rate", color="0.45", size=8)
    _style_unit_square(axes, f"Precision against recall, for {label!r}", "recall", "precision")


def _reliability(label: str, metrics: list[Calibration | None], axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=REFERENCE, linewidth=1)
    for i, metric in enumerate(metrics):
        if metric:
            sums = np.array([*metric.arrays.values()]).reshape(3, RELIABILITY_BINS, -1).sum(axis=2)
            weight, positive, expected = sums[:, sums[0] > 0]
            x, y = expected / weight, positive / weight
            axes.plot(x, y, f"C{i}", linewidth=0.7)
            sizes = 4 + 150 * np.sqrt(weight / weight.sum())
            axes.scatter(x, y, sizes, f"C{i}", clip_on=False, zorder=3)
    _style_unit_square(
        axes,
        "Reliability; larger dots hold more events",
        f"probability of {label!r}",
        "observed share",
    )


def _style_unit_square(axes: Axes, title: str, across: str, up: str) -> None:
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)
    axes.set_title(title)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid(True)


def _confusions(confusion: ConfusionMatrix, axes: Axes) -> None:
    matrix, texts = confusion.matrix, confusion.task.labels.texts
    mistakes = matrix.sum(axis=0) + matrix.sum(axis=1) - 2 * matrix.diagonal()
    shown = sorted(np.argsort(-mistakes, kind="stable")[:MAX_LABELS_SHOWN], key=texts.__getitem__)
    totals = matrix.sum(axis=1, keepdims=True)
    shares = (matrix / np.where(totals, totals, 1))[np.ix_(shown, shown)]
    # The square root makes the small shares visible, and those are the mistakes.
    image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1), aspect="auto")
    axes.figure.colorbar(image, ax=axes, format=PercentFormatter(1), label="of the true label")
    names, size = [_shortened(texts[code]) for code in shown], min(9, 170 / len(shown))
    columns = names
    if sum(map(len, names)) > 30:  # They would not fit side by side, so number them.
        columns = [str(i) for i in range(1, len(names) + 1)]
        names = [f"{name}  {number}" for name, number in zip(names, columns, strict=True)]
    axes.set_xticks(
        range(len(shown)),
        columns,
        size=size,
        rotation=90 * (len(shown) > 15 and columns is not names),
    )
    axes.set_yticks(range(len(shown)), names, size=size)
    axes.set(xlabel="predicted", ylabel="true")
    axes.set_title("Confusion matrix" + (", the worst labels" if len(shown) < len(matrix) else ""))


def _shortened(label: str) -> str:
    """Cut the middle out, as long labels often differ only at one end."""
    text = printable(label)
    return text if len(text) <= 21 else f"{text[:10]}…{text[-10:]}"
