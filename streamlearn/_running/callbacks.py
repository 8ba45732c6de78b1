"""What watches a run: each sees every outcome, and may ask for a block to be cut short."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._evaluation.series import clock_report
from streamlearn._evaluation.validation import StepResult, Validation
from streamlearn._output.bad_rows import BadRowLog
from streamlearn._output.console import Console
from streamlearn._output.predictions import PredictionWriter
from streamlearn._output.reports import JsonReports, TextReports
from streamlearn._output.series import clock_trouble
from streamlearn._output.trace import Trace
from streamlearn._running.options import CHECKPOINT_SECONDS
from streamlearn._running.schedule import UNLIMITED, Schedule
from streamlearn._sources.block import Block
from streamlearn._sources.transports.positions import Positions
from streamlearn._storage import State, files

if TYPE_CHECKING:
    from streamlearn._output.plot import Plot


class Callback:
    def room(self) -> int:
        """Return how many rows may pass before it must look again."""
        return UNLIMITED

    def before(self, block: Block) -> None:
        pass

    def after(self, result: StepResult) -> None:
        pass

    def tick(self) -> None:
        """Called after each block that had no error, and now and then while all is quiet."""

    def between_passes(self) -> None:
        pass

    def fail(self) -> None:
        """The run has ended early, and what it has learned is sound."""

    def finish(self) -> None:
        pass


class Tracer(Callback):
    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def room(self) -> int:
        return 1

    def before(self, block: Block) -> None:
        self._trace.note_weights(block)

    def after(self, result: StepResult) -> None:
        self._trace.show(result.arrivals)


class Writer(Callback):
    """Of the rows that the input's own rows give: rejects, and predictions."""

    def __init__(
        self, validation: Validation, faults: BadRowLog, predictions: PredictionWriter | None
    ) -> None:
        self._validation, self._faults, self._predictions = validation, faults, predictions

    def after(self, result: StepResult) -> None:
        if result.block is not None and self._validation.epoch == 1:
            self._faults.record(result.block)
        if self._predictions:
            self._predictions.write(result)


class SpikeWarner(Callback):
    """It warns once in a stream, so not again on resuming."""

    def __init__(self, validation: Validation, console: Console) -> None:
        self._validation, self._screen, self._done = validation, console, validation.has_met_spikes

    def after(self, result: StepResult) -> None:
        if self._validation.has_met_spikes and not self._done:
            self._done = True
            self._screen.warn(
                "auto took a value far outside the others for a spike; the report counts the "
                "events that were clipped or not learned. If it marks a gap, give --missing"
            )


class Plotter(Callback):
    def __init__(self, validation: Validation, plot: "Plot") -> None:
        self._validation, self._plot = validation, plot

    def room(self) -> int:
        return self._plot.room()

    def after(self, result: StepResult) -> None:
        if result.block is not None:
            self._plot.record([self._validation], result.block)
            self._plot.follow(self._validation.learner, result)

    def finish(self) -> None:
        learner = self._validation.learner
        self._plot.draw({f"{learner.config.model}:{learner.solver_name}": self._validation})


class ClockWatcher(Callback):
    """Warns once if the times make no series: on a long stream, as soon as that is plain."""

    def __init__(self, validation: Validation, console: Console) -> None:
        self._validation, self._screen = validation, console
        self._due: float = 1000

    def tick(self) -> None:
        if self._validation.events >= self._due * len(self._validation.learner.keys.models):
            self._due *= 2
            self.finish()

    def finish(self) -> None:
        clock = clock_report(self._validation.learner.keys.models)
        if self._due < math.inf and (trouble := clock_trouble(clock, self._validation.events)):
            self._screen.warn(trouble)
            self._due = math.inf


class Reporter(Callback):
    """Reports on the way in the first pass, at the end of each later one, and at the end."""

    def __init__(
        self,
        validation: Validation,
        reports: JsonReports | TextReports,
        schedule: Schedule,
        many_passes: bool,
    ) -> None:
        self._validation, self._reports, self._schedule = validation, reports, schedule
        self._may_converge = many_passes and validation.learner.task.converges

    def room(self) -> int:
        return self._schedule.room() if self._validation.epoch == 1 else UNLIMITED

    def after(self, result: StepResult) -> None:
        for event in result.alarms:
            self._reports.alarm(event)

    def tick(self) -> None:
        if self._validation.epoch == 1 and self._schedule.is_due():
            self.between_passes()

    def between_passes(self) -> None:
        self._reports.write(self._validation.report(final=False))
        self._schedule.restart()

    def finish(self) -> None:
        report = self._validation.report(final=True)
        if self._may_converge:
            report["converged"] = self._validation.converged
        self._reports.write(report)


class Output(Protocol):
    def mark(self) -> State | None: ...


class Saver(Callback):
    def __init__(
        self,
        checkpoint: Checkpoint,
        path: Path,
        every: int | None,
        outputs: Mapping[str, Output | None],
    ) -> None:
        self._checkpoint, self._path, self._outputs = checkpoint, path, outputs
        self._validation = checkpoint.validation
        self._schedule = Schedule(self._validation, every, None if every else CHECKPOINT_SECONDS)

    def room(self) -> int:
        return self._schedule.room()

    def after(self, result: StepResult) -> None:
        if result.block is not None:
            self._checkpoint.positions.record(result.block.position)

    def is_due(self) -> bool:
        return self._schedule.is_due()

    def tick(self) -> None:
        if self.is_due():
            self.finish()

    def between_passes(self) -> None:
        self._checkpoint.positions = Positions()
        self._schedule.restart(events=0)

    def fail(self) -> None:
        if self._validation.events and self._validation.learner.is_consistent:
            self.finish()

    def finish(self) -> None:
        marks = {name: output.mark() for name, output in self._outputs.items() if output}
        self._checkpoint.outputs |= {name: mark for name, mark in marks.items() if mark}
        files.write(self._path, self._checkpoint.content())
        self._schedule.restart()
