"""The panel for one or two features: the fitted line or the boundary, over a sample of events."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from streamlearn._evaluation.metrics.probabilities import LogLoss
from streamlearn._evaluation.validation import Validation
from streamlearn._output.console import printable

Sample = list[tuple[dict[str, Any], Hashable]]


def drawable_features(sample: Sample) -> list[str]:
    """Return the features if there are one or two and all are numbers, else none."""
    names = sorted({name for x, _ in sample for name in x})
    numeric = not any(isinstance(value, str) for x, _ in sample for value in x.values())
    whole = sum(len(x) == len(names) for x, _ in sample)
    return names if numeric and len(names) <= 2 and whole > 1 else []


def draw_fit(
    axes: Axes,
    sample: Sample,
    candidates: Mapping[str, Validation],
    features: list[str],
    target: str,
) -> None:
    events = [(x, y) for x, y in sample if len(x) == len(features)]
    points = np.array([[x[name] for name in features] for x, _ in events])
    labels = next(iter(candidates.values())).learner.task.labels
    y = np.array([labels.codes.get(labels.match(y)) if labels else y for _, y in events], float)
    heights = points[:, 1] if len(features) == 2 else y
    if labels:
        for side, marker, colour in ((0, "o", "0.72"), (1, "^", "0.3")):
            chosen = y == side
            label = f"{target} = {printable(labels.texts[side])}"
            axes.scatter(points[chosen, 0], heights[chosen], 12, colour, marker=marker, label=label)
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, fontsize=8)
    elif len(features) == 2:
        dots = axes.scatter(points[:, 0], heights, 12, y, cmap="cividis")
        axes.figure.colorbar(dots, ax=axes, label=target)
    else:
        axes.scatter(points[:, 0], y, 10, "0.65")
    axes.autoscale_view()
    for values, set_limits in (points[:, 0], axes.set_xlim), (heights, axes.set_ylim):
        low, high = np.quantile(values, [0.005, 0.995])
        if 0 < 2 * (high - low) < np.ptp(values):  # A few outliers would squash all the rest.
            set_limits(low - (high - low) / 10, high + (high - low) / 10)
    axes.autoscale(False)

    across = np.array(axes.get_xlim())
    for validation in candidates.values():
        fit, boundary = validation.learner.coefficients()[0], validation.learner.task.boundary
        weights = [fit.weights.get(name, 0.0) for name in features]
        gap = (float(np.median(y)) if boundary is None else boundary) - fit.intercept
        if len(features) == 1 and boundary != 0:  # Then z is on the scale of y.
            axes.plot(across, weights[0] * across + fit.intercept)
        elif len(features) == 1 and validation.metrics.find(LogLoss):
            x = np.linspace(across[0], across[1], 100)
            axes.plot(x, np.exp(-np.logaddexp(0, -weights[0] * x - fit.intercept)))
        elif len(features) == 2 and weights[1]:
            axes.plot(across, (gap - weights[0] * across) / weights[1])
        else:
            axes.plot([gap / weights[0] if weights[0] else np.nan] * 2, axes.get_ylim())
    fitted = "Fitted line" if len(features) == 1 else "Where the fit equals the median"
    is_curve = len(features) == 1 and any(v.metrics.find(LogLoss) for v in candidates.values())
    axes.set_title("Probability" if is_curve else "Decision boundary" if labels else fitted)
    axes.locator_params(nbins=5)
    axes.set_xlabel(printable(features[0]))
    axes.set_ylabel(printable(features[1]) if len(features) == 2 else target)
