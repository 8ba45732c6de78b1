"""The page that `--plot` draws: the learning curves, and the panels that suit the model."""

import warnings
from collections.abc import Collection, Mapping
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
from streamlearn._output.fit_plot import draw_fit, drawable_features
from streamlearn._output.formatting import BASELINES, format_number, metric_title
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

    def draw(self, candidates: Candidates, failed: Collection[str] = ()) -> None:
        """`failed` names the candidates that have dropped out, and have no curves."""
        for validation in candidates.values():
            self.add_point(validation)
        learner = next(iter(candidates.values())).learner
        target = learner.schema.target
        configs = [validation.learner.config for validation in candidates.values()]
        is_straight = not any(r.horizon or r.nonlinear or r.cross for r in configs)
        has_one_fit = is_straight and not learner.keyed and len(learner.coefficients()) == 1
        features = drawable_features(self.sample) if has_one_fit else []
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
                unit = "score" if learner.task.labels else printable(target)[:20]
                draw_curves(below[0], effects, across, f"change in {unit}")
            overall, recent, *others = (
                figure.add_subplot(rows, panels, first + i + 1) for i in range(count)
            )
            if self._tail:
                self._tail.draw(figure.add_subplot(rows, panels, (1, panels)))
            recent.sharey(overall)
            self._curves(overall, recent, candidates)
            if features:
                draw_fit(others.pop(0), self.sample, candidates, features, printable(target))
            for draw, axes in zip(extras, others, strict=True):
                draw(axes)
            handles = {
                label: handle
                for axes in (overall, recent)
                for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
            }
            columns = 3 * panels - 2
            figure.legend(handles.values(), handles, loc="outside lower center", ncols=columns)
            note = f" (failed, and not drawn: {printable(', '.join(failed))})" if failed else ""
            figure.suptitle(
                f"Predicting {printable(target)}{note}", x=0.01, ha="left", weight="bold"
            )
            page.savefig(self._path, dpi=110)

    def _curves(self, overall: Axes, recent: Axes, candidates: Candidates) -> None:
        longest = max(candidates.values(), key=lambda validation: self.curves[validation][-1][0])
        metric = longest.metrics.main.name
        settled = []
        for name, validation in candidates.items():
            events, reports = zip(*self.curves[validation], strict=True)
            for axes, part in ((overall, "metrics"), (recent, "recent")):
                values = _in_target_units([report[part][metric] for report in reports], metric)
                axes.plot(events, values, label=printable(name), linewidth=1.5)
                settled.append(values[len(values) // 25 :])
            for alarm in validation.alarms:
                recent.axvline(
                    alarm, color="crimson", linewidth=1, linestyle="-.", label="drift alarm"
                )
        events, reports = zip(*self.curves[longest], strict=True)
        for name, style in zip(reports[0]["baselines"], ("--", ":", "-."), strict=False):
            values = _in_target_units([each["baselines"][name][metric] for each in reports], metric)
            overall.plot(events, values, style, color="0.45", linewidth=1.2, label=BASELINES[name])
            settled.append(values[len(values) // 25 :])

        _set_y_limits(overall, np.concatenate(settled), metric)
        name = "RMSE" if metric == "mse" else metric_title(metric).capitalize()
        overall.set_title(f"{name} so far" + (" in each pass" if longest.epoch > 1 else ""))
        recent.set_title(f"{name} over the last {longest.options.window:,} labels")
        for axes in (overall, recent):
            axes.set_xlabel("events")
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.grid(True)


def _in_target_units(values: list[float | None], metric: str) -> Floats:
    return np.sqrt(np.array(values, float)) if metric == "mse" else np.array(values, float)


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
            axes.yaxis.set_minor_formatter("")
        axes.yaxis.set_major_formatter(lambda value, _: format_number(value))
        axes.set_ylim(low, high)
