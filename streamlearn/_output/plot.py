"""Learning curves, and for one or two features the fit itself."""

import warnings
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import EngFormatter, LogLocator, PercentFormatter

from streamlearn._arrays import Floats
from streamlearn._errors import SettingsError
from streamlearn._evaluation.validation import StepResult, Validation
from streamlearn._learner.learner import Learner
from streamlearn._output.console import printable
from streamlearn._output.curves import MAX_CURVES, curves_of, draw_curves
from streamlearn._output.formatting import BASELINES, metric_title
from streamlearn._output.history import PlotHistory
from streamlearn._output.label_plots import label_panels
from streamlearn._output.series_plot import SeriesPanel

Candidates = Mapping[str, Validation]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "text.parse_math": False,  # A column's name may hold dollar signs.
    "axes.formatter.use_mathtext": False,
}


class Plot(PlotHistory):
    def __init__(self, path: Path) -> None:
        super().__init__()
        if path.suffix.lower() not in (".png", ".svg"):
            raise SettingsError(f"--plot writes .png or .svg, not {path.name}")
        if not path.parent.is_dir():
            raise SettingsError(f"--plot cannot write into {path.parent}: no such folder")
        self._path = path
        self._tail: SeriesPanel | None = None

    def record_series(self, learner: Learner, result: StepResult) -> None:
        """Keep the latest events, if there are forecasts or a band to draw among them."""
        if learner.config.horizon or learner.config.interval:
            self._tail = self._tail or SeriesPanel(learner)
            self._tail.record(result)

    def draw(self, candidates: Candidates) -> None:
        for validation in candidates.values():
            self.add_point(validation)
        learner = next(iter(candidates.values())).learner
        target = learner.schema.target
        configs = [validation.learner.config for validation in candidates.values()]
        is_straight = not any(r.horizon or r.nonlinear or r.cross for r in configs)
        has_one_fit = is_straight and not learner.keyed and len(learner.coefficients()) == 1
        features = self._drawable_features() if has_one_fit else []
        extras = label_panels(candidates)
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            count = 2 + bool(features) + len(extras)
            panels = 2 if count == 4 else min(count, 3)
            first = panels if self._tail else 0  # The series has a row to itself.
            rows = -(-(first + count) // panels)
            effects, across = dict(islice(curves_of(candidates).items(), MAX_CURVES)), 2 * panels
            heights = [0.6 + 3.6 * rows, 0.6 + 2 * -(-len(effects) // across)][: 1 + bool(effects)]
            page = Figure(figsize=(4.4 * panels, sum(heights)), layout="constrained")
            figure, *below = page.subfigures(len(heights), 1, False, height_ratios=heights).flat
            if effects:
                draw_curves(
                    below[0], effects, across, "score" if learner.task.labels else printable(target)
                )
            overall, recent, *others = (
                figure.add_subplot(rows, panels, first + i + 1) for i in range(count)
            )
            if self._tail:
                self._tail.draw(figure.add_subplot(rows, panels, (1, panels)))
            recent.sharey(overall)
            self._curves(overall, recent, candidates)
            if features:
                self._fit(others.pop(0), candidates, features, printable(target))
            for draw, axes in zip(extras, others, strict=True):
                draw(axes)
            handles = {
                label: handle
                for axes in (overall, recent)
                for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
            }
            columns = 3 * panels - 2
            figure.legend(handles.values(), handles, loc="outside lower center", ncols=columns)
            figure.suptitle(f"Predicting {printable(target)}", x=0.01, ha="left", weight="bold")
            page.savefig(self._path, dpi=110)

    def _curves(self, overall: Axes, recent: Axes, candidates: Candidates) -> None:
        longest = max(candidates.values(), key=lambda validation: self.curves[validation][-1][0])
        metric = longest.metrics.main.name
        settled = []
        for name, validation in candidates.items():
            events, reports = zip(*self.curves[validation], strict=True)
            for axes, part in ((overall, "metrics"), (recent, "recent")):
                values = np.array([report[part][metric] for report in reports], float)
                axes.plot(events, values, label=printable(name), linewidth=1.5)
                settled.append(values[len(values) // 25 :])
            for alarm in validation.alarms:
                recent.axvline(
                    alarm, color="crimson", linewidth=1, linestyle="-.", label="drift alarm"
                )
        events, reports = zip(*self.curves[longest], strict=True)
        for name, style in zip(reports[0]["baselines"], ("--", ":", "-."), strict=False):
            values = np.array([report["baselines"][name][metric] for report in reports], float)
            overall.plot(events, values, style, color="0.45", linewidth=1.2, label=BASELINES[name])
            settled.append(values[len(values) // 25 :])

        _set_y_limits(overall, np.concatenate(settled), metric)
        name = metric_title(metric)[0].upper() + metric_title(metric)[1:]
        overall.set_title(f"{name} so far" + (" in each pass" if longest.epoch > 1 else ""))
        recent.set_title(f"{name} over the last {longest.options.window:,} labels")
        for axes in (overall, recent):
            axes.set_xlabel("events")
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.grid(True)

    def _drawable_features(self) -> list[str]:
        """Return the features if there are one or two and all are numbers, else none."""
        names = sorted({name for x, _ in self.sample for name in x})
        numeric = not any(isinstance(value, str) for x, _ in self.sample for value in x.values())
        whole = sum(len(x) == len(names) for x, _ in self.sample)
        return names if numeric and len(names) <= 2 and whole > 1 else []

    def _fit(self, axes: Axes, candidates: Candidates, features: list[str], target: str) -> None:
        events = [(x, y) for x, y in self.sample if len(x) == len(features)]
        points = np.array([[x[name] for name in features] for x, _ in events])
        labels = next(iter(candidates.values())).learner.task.labels
        y = np.array([labels.codes.get(labels.match(y)) if labels else y for _, y in events], float)
        heights = points[:, 1] if len(features) == 2 else y
        if labels:
            for side, marker, colour in ((0, "o", "0.72"), (1, "^", "0.3")):
                chosen = y == side
                label = f"{target} = {printable(labels.texts[side])}"
                axes.scatter(
                    points[chosen, 0], heights[chosen], 12, colour, marker=marker, label=label
                )
            axes.legend(loc="upper right", fontsize=8, frameon=True)
        elif len(features) == 2:
            dots = axes.scatter(points[:, 0], heights, 12, y, cmap="cividis")
            axes.figure.colorbar(dots, ax=axes, label=target)
        else:
            axes.scatter(points[:, 0], y, 10, "0.65")
        axes.autoscale_view()
        axes.autoscale(False)

        across = np.array(axes.get_xlim())
        for validation in candidates.values():
            fit, boundary = validation.learner.coefficients()[0], validation.learner.task.boundary
            weights = [fit.weights.get(name, 0.0) for name in features]
            gap = (float(np.median(y)) if boundary is None else boundary) - fit.intercept
            if len(features) == 1 and boundary != 0:  # Then z is on the scale of y.
                axes.plot(across, weights[0] * across + fit.intercept)
            elif len(features) == 2 and weights[1]:
                axes.plot(across, (gap - weights[0] * across) / weights[1])
            else:
                axes.plot([gap / weights[0] if weights[0] else np.nan] * 2, axes.get_ylim())
        fitted = "Fitted line" if len(features) == 1 else "Where the fit equals the median"
        axes.set_title("Decision boundary" if labels else fitted)
        axes.locator_params(nbins=5)
        axes.set_xlabel(printable(features[0]))
        axes.set_ylabel(printable(features[1]) if len(features) == 2 else target)


def _set_y_limits(axes: Axes, values: Floats, metric: str) -> None:
    """Fit the axis to the later values, as the first ones would flatten all the rest."""
    values = values[values > 0]
    if metric == "accuracy":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if len(values):
            axes.set_ylim(max(0, values.min() - 0.03), min(1.005, values.max() + 0.03))
    elif len(values):
        low, high = max(values.min(), 1e-200) / 1.3, min(max(values.max(), 1e-200), 1e200) * 1.3
        if high > 10 * low:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("")
        axes.set_ylim(low, high)
