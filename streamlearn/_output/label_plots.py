"""The panels for probabilities: precision against recall and reliability, or the confusions."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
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


def label_panels(candidates: Mapping[str, Validation]) -> list[Callable[[Axes], None]]:
    metric_sets = [validation.metrics for validation in candidates.values()]
    confusion = next(filter(None, (metrics.find(ConfusionMatrix) for metrics in metric_sets)), None)
    if confusion is None:
        return []
    panels: list[Callable[[Axes], None]] = []
    if confusion.task.has_positive_class:
        panels.append(
            partial(_precision_and_recall, [metrics.find(RocAuc) for metrics in metric_sets])
        )
        panels.append(partial(_reliability, [metrics.find(Calibration) for metrics in metric_sets]))
    return panels + [partial(_confusions, confusion)] * (len(confusion.matrix) > 2)


def _precision_and_recall(rankings: list[RocAuc | None], axes: Axes) -> None:
    for i, ranking in enumerate(rankings):
        if ranking and ranking.arrays["bins"][:, 2].any():
            others, true_positives = np.cumsum(ranking.arrays["bins"][::-1, 1:], axis=0).T
            axes.plot(
                true_positives / true_positives[-1],
                true_positives / (true_positives + others),
                f"C{i}",
                linewidth=1.5,
            )
            axes.axhline(
                true_positives[-1] / (true_positives[-1] + others[-1]), color="0.45", linestyle=":"
            )
    _style_unit_square(axes, "Precision against recall", "recall", "precision")


def _reliability(metrics: list[Calibration | None], axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], ":", color="0.45")
    for i, metric in enumerate(metrics):
        if metric:
            sums = np.array([*metric.arrays.values()]).reshape(3, RELIABILITY_BINS, -1).sum(axis=2)
            weight, positive, expected = sums[:, sums[0] > 0]
            axes.plot(expected / weight, positive / weight, f"C{i}o-", linewidth=1.5, markersize=4)
    _style_unit_square(axes, "Reliability", "probability of class 1", "share that were class 1")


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
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.figure.colorbar(image, ax=axes, format=PercentFormatter(1), label="of the true label")
    names, size = [printable(texts[code])[:16] for code in shown], min(9, 170 / len(shown))
    axes.set_xticks(range(len(shown)), names, size=size, rotation=90 * (max(map(len, names)) > 2))
    axes.set_yticks(range(len(shown)), names, size=size)
    axes.set(xlabel="predicted", ylabel="true")
    axes.set_title("Confusion matrix" + (", the worst labels" if len(shown) < len(matrix) else ""))
