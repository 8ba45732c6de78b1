"""The callbacks of a run. Each sees every step, and may limit the size of the next."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from streamlearn._errors import needing_extra
from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._evaluation.series import check_times, clock_report
from streamlearn._evaluation.validation import StepResult, Validation
from streamlearn._output.bad_rows import BadRowLog
from streamlearn._output.console import Console
from streamlearn._output.predictions import PredictionWriter
from streamlearn._output.reports import JsonReports, TextReports
from streamlearn._output.series import clock_problem, stray_warning
from streamlearn._output.trace import UpdateTrace
from streamlearn._running.options import CHECKPOINT_SECONDS, FrozenOptions
from streamlearn._running.schedule import UNLIMITED, Schedule
from streamlearn._sources.block import Block
from streamlearn._sources.transports.positions import Positions
from streamlearn._storage import State
from streamlearn._storage.checkpoint_file import CheckpointFile

if TYPE_CHECKING:
    from streamlearn._output.plot import Plot


class Callback:
    def max_events(self) -> int:
        """Return how many events may pass before this callback must be called again."""
        return UNLIMITED

    def before_step(self, block: Block) -> None:
        pass

    def after_step(self, result: StepResult) -> None:
        pass

    def tick(self) -> None:
        """Called after each step that had no error, and regularly while no events come."""

    def between_epochs(self) -> None:
        pass

    def abort(self) -> None:
        """Called when an error ends the run, but the model is still valid."""

    def finish(self) -> None:
        pass


class Tracer(Callback):
    def __init__(self, trace: UpdateTrace) -> None:
        self._trace = trace

    def max_events(self) -> int:
        return 1

    def before_step(self, block: Block) -> None:
        self._trace.record_weights(block)

    def after_step(self, result: StepResult) -> None:
        self._trace.show(result.arrivals)


class RowWriter(Callback):
    """Writes the predictions, and the rows that were skipped."""

    def __init__(
        self, validation: Validation, bad_rows: BadRowLog, predictions: PredictionWriter | None
    ) -> None:
        self._validation, self._bad_rows, self._predictions = validation, bad_rows, predictions

    def after_step(self, result: StepResult) -> None:
        if result.block is not None and self._validation.epoch == 1:
            self._bad_rows.record(result.block)
        if self._predictions:
            self._predictions.write(result)


def open_plot(path: Path | None) -> "Plot | None":
    if path is None:
        return None
    with needing_extra("plot", "--plot"):
        from streamlearn._output.plot import Plot
    return Plot(path)


class Plotter(Callback):
    def __init__(self, validation: Validation, plot: "Plot") -> None:
        self._validation, self._plot = validation, plot

    def max_events(self) -> int:
        return self._plot.max_events()

    def after_step(self, result: StepResult) -> None:
        if result.block is not None:
            self._plot.record([self._validation], result.block)
            self._plot.record_series(self._validation.learner, result)

    def finish(self) -> None:
        learner = self._validation.learner
        FrozenOptions().apply(learner)  # The fit is drawn over events from the whole stream.
        self._plot.draw({f"{learner.config.model}:{learner.solver_name}": self._validation})


class ClockWarner(Callback):
    """Warns once, or stops, if a forecast's times make no series, and does so early."""

    def __init__(self, validation: Validation, console: Console) -> None:
        self._validation, self._console = validation, console
        self._next_check: float = 1000  # In events for each key.

    def tick(self) -> None:
        validation = self._validation
        if validation.events >= self._next_check * len(validation.learner.keys.models):
            self._next_check *= 2
            self._check()

    def finish(self) -> None:
        if self._validation.learner.config.horizon:
            self._check()
            clock = clock_report(self._validation.learner.keys.models)
            if clock and "stray_times" in clock:
                self._console.warn(stray_warning(clock))

    def _check(self) -> None:
        if not self._validation.learner.config.basic_forecast:
            check_times(self._validation.learner.keys.models)
        if self._next_check < math.inf and (
            problem := clock_problem(self._validation.report(False))
        ):
            self._console.warn(problem)
            self._next_check = math.inf


class Reporter(Callback):
    """Reports on schedule in the first pass, at the end of each later one, and at the end."""

    def __init__(
        self,
        validation: Validation,
        reports: JsonReports | TextReports,
        schedule: Schedule,
        many_passes: bool,
    ) -> None:
        self._validation, self._reports, self._schedule = validation, reports, schedule
        self._may_converge = many_passes and validation.learner.task.converges

    def max_events(self) -> int:
        return self._schedule.max_events() if self._validation.epoch == 1 else UNLIMITED

    def after_step(self, result: StepResult) -> None:
        for event in result.alarms:
            self._reports.alarm(event)

    def tick(self) -> None:
        if self._validation.epoch == 1 and self._schedule.is_due():
            self.between_epochs()

    def between_epochs(self) -> None:
        self._reports.write(self._validation.report(final=False))
        self._schedule.restart()

    def finish(self) -> None:
        report = self._validation.report(final=True)
        if self._may_converge and not self._validation.is_holdout:
            report["converged"] = self._validation.converged
        self._reports.write(report)


class ResumableOutput(Protocol):
    def mark(self) -> State | None: ...


class CheckpointSaver(Callback):
    def __init__(
        self,
        checkpoint: Checkpoint,
        file: CheckpointFile,
        every: int | None,
        outputs: Mapping[str, ResumableOutput | None],
    ) -> None:
        self._checkpoint, self.file, self._outputs = checkpoint, file, outputs
        self._validation = checkpoint.validation
        self._schedule = Schedule(self._validation, every, None if every else CHECKPOINT_SECONDS)

    def max_events(self) -> int:
        return self._schedule.max_events()

    def after_step(self, result: StepResult) -> None:
        for part in () if result.block is None else result.block.parts:
            self._checkpoint.positions.record(part.position)

    def is_due(self) -> bool:
        return self._schedule.is_due()

    def tick(self) -> None:
        if self.is_due():
            self.save()

    def between_epochs(self) -> None:
        self._checkpoint.positions = Positions()
        self._schedule.restart(events=0)

    def abort(self) -> None:
        if self._validation.events and self._validation.learner.is_consistent:
            self.save()

    def finish(self) -> None:
        self.save()

    def save(self) -> None:
        marks = {name: output.mark() for name, output in self._outputs.items() if output}
        self._checkpoint.outputs |= {name: mark for name, mark in marks.items() if mark}
        self.file.write(self._checkpoint.content())
        self._schedule.restart()
