"""A validation, with the observers that the settings ask for. Blocks may come from anywhere."""

from contextlib import ExitStack

from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._evaluation.validation import StepResult
from streamlearn._output.bad_rows import BadRowLog
from streamlearn._output.console import Console
from streamlearn._output.predictions import PredictionWriter
from streamlearn._output.reports import JsonReports, TextReports
from streamlearn._output.trace import Trace
from streamlearn._running.callbacks import (
    Callback,
    ClockWatcher,
    Plotter,
    Reporter,
    Saver,
    SpikeWarner,
    Tracer,
    Writer,
)
from streamlearn._running.options import (
    CheckpointOptions,
    EpochOptions,
    PredictionOptions,
    ReportOptions,
)
from streamlearn._running.pipeline import open_plot
from streamlearn._running.schedule import Schedule
from streamlearn._settings import Given
from streamlearn._sources.block import Block

REPORT_SECONDS = 3


class Trainer:
    def __init__(
        self,
        state: Checkpoint,
        given: Given,
        console: Console,
        faults: BadRowLog,
        is_live: bool,
        stack: ExitStack,
        saves_itself: bool = True,
    ) -> None:
        """Unless it `saves_itself`, the caller chooses the moments at which `saver` acts."""
        self.saver: Saver | None = None
        self._validation = validation = state.validation
        showing, keeping, writing = (
            ReportOptions.of(given),
            CheckpointOptions.of(given),
            PredictionOptions.of(given),
        )
        many_passes = (EpochOptions.of(given).epochs or 1) > 1
        plot, predictions = open_plot(showing.plot), None
        if writing.predictions:
            mark = state.outputs.get("predictions")
            predictions = PredictionWriter(writing.predictions, mark, validation, given)
            stack.callback(predictions.close)

        self._observers: list[Callback] = [Writer(validation, faults, predictions)]
        self._observers.append(SpikeWarner(validation, console))
        if showing.trace:
            self._observers.insert(0, Tracer(Trace(validation.learner, console, showing.json)))
        if keeping.checkpoint:  # Before the reporter, so that what is reported has been saved.
            outputs = {"predictions": predictions, "rejects": faults}
            self.saver = Saver(state, keeping.checkpoint, keeping.checkpoint_every, outputs)
            self._observers += [self.saver] * saves_itself
        if validation.learner.config.horizon:
            self._observers.append(ClockWatcher(validation, console))
        seconds = REPORT_SECONDS if is_live and not showing.trace else None
        schedule = Schedule(validation, showing.every, seconds, doubling=not showing.trace)
        reports = JsonReports(console) if showing.json else TextReports(console)
        self._observers.append(Reporter(validation, reports, schedule, many_passes))
        if plot:
            self._observers.append(Plotter(validation, plot))

    def room(self) -> int:
        return min(self._validation.room, *(observer.room() for observer in self._observers))

    def step(self, block: Block) -> StepResult:
        """Take a block of at most `room()` events."""
        for observer in self._observers:
            observer.before(block)
        result = self._validation.step(block)
        error: Exception | None = result.error
        for observer in self._observers:
            try:
                observer.after(result)
            except BrokenPipeError as gone:  # The others must still see what has been learned.
                error = error or gone
        if error:
            raise error
        return result

    def tick(self) -> None:
        for observer in self._observers:
            observer.tick()

    def next_pass(self) -> None:
        for observer in self._observers:
            observer.between_passes()
        self._validation.next_epoch()

    def fail(self) -> None:
        for observer in self._observers:
            observer.fail()

    def finish(self) -> None:
        for observer in self._observers:
            observer.finish()
