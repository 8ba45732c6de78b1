"""The panel with the end of a series, its predictions and its forecast."""

from datetime import datetime
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from streamlearn._evaluation.validation import StepResult
from streamlearn._kernel.features import timestamps_of
from streamlearn._learner.future import FutureSteps, needed_columns
from streamlearn._learner.learner import Learner
from streamlearn._output.console import printable
from streamlearn._output.formatting import counted

MIN_EVENTS, MAX_EVENTS = 150, 2000  # Of the events shown.
HORIZONS = 7


class SeriesPanel:
    """The last events of the first key."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._rows = np.empty((0, 6))  # Event, wall clock, y, prediction, and the band's ends.

    def record(self, result: StepResult) -> None:
        block, batch = result.block, result.arrivals
        own = np.flatnonzero(batch.keys == 0)[-MAX_EVENTS:]
        if block is None or not len(own):
            return
        time, offset, _ = timestamps_of(block.features, block.rows[batch.rows[own]]).T
        ends = batch.outputs[own] if batch.outputs.size else np.full((len(own), 2), np.nan)
        rows = np.column_stack([batch.events[own], time + offset, batch.y[own], batch.z[own], ends])
        rows[np.isnan(batch.baseline_predictions[own, 0]), 3:] = np.nan  # The warm-up's are just 0.
        self._rows = np.concatenate([self._rows, rows])[-MAX_EVENTS:]

    def draw(self, axes: Axes) -> None:
        learner = self._learner
        future = FutureSteps(learner, learner.keys.models[0]) if learner.config.horizon else None
        horizon = future.horizon if future else 0
        rows = self._rows[-max(MIN_EVENTS, HORIZONS * horizon) :]
        timed = bool(future and learner.schema.time)
        x: Any = rows[:, 0]
        if timed:
            rows = rows[~np.isnan(rows[:, 1])]
            rows = rows[np.argsort(rows[:, 1], kind="stable")]
            x = (rows[:, 1] * 1e6).astype("M8[us]")
            axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
        y, z, lower, upper = np.clip(rows[:, 2:], -1e300, 1e300).T
        band = f"{100 * (learner.config.interval or 0.9):g}% band"
        label = f"forecast {counted(horizon, 'step')} before" if future else "prediction"
        axes.plot(x, y, color="0.15", linewidth=1, label=printable(learner.schema.target), zorder=3)
        axes.plot(x, z, color="C0", linewidth=1.3, label=label)
        if learner.config.interval:
            axes.fill_between(x, lower, upper, color="C0", alpha=0.2, linewidth=0, label=band)
        if future and len(rows) and (steps := list(future.steps(bool(needed_columns(learner))))):
            times = [step.time for step in steps]
            ahead: Any = [when.replace(tzinfo=None) for when in times if isinstance(when, datetime)]
            ahead = ahead or x[-1] + np.arange(1, len(steps) + 1)
            z, lower, upper = np.clip([step[1:] for step in steps], -1e300, 1e300).T
            own_band = None if learner.config.interval else band
            axes.plot(ahead, z, ".-", color="C1", markersize=4, label="forecast from now")
            axes.fill_between(ahead, lower, upper, color="C1", alpha=0.25, label=own_band)
        by = "/".join(learner.schema.by)
        key = printable(f" of {by} {learner.keys.names[0]}") if learner.keyed else ""
        axes.set_title(f"The latest {'steps' if future else 'events'}{key}")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0, fontsize=9)
        axes.ticklabel_format(axis="y", scilimits=(-5, 9), useOffset=False)
        axes.margins(x=0.01)
        axes.grid(True)
