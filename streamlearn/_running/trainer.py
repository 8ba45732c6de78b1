"""Feeds blocks to a validation, and calls the callbacks that the options ask for."""

from contextlib import ExitStack

from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._evaluation.validation import StepResult
from streamlearn._output.bad_rows import BadRowLog
from streamlearn._output.console import Console
from streamlearn._output.predictions import PredictionWriter
from streamlearn._output.reports import JsonReports, TextReports
from streamlearn._output.topic import OutagePolicy
from streamlearn._output.trace import UpdateTrace
from streamlearn._running.callbacks import (
    Callback,
    CheckpointSaver,
    ClockWarner,
    Plotter,
    Reporter,
    RowWriter,
    Tracer,
    open_plot,
)
from streamlearn._running.label_bias import LabelBiasWarner
from streamlearn._running.options import RunOptions
from streamlearn._running.outliers import OutlierWarner
from streamlearn._running.schedule import Schedule
from streamlearn._sources.block import Block
from streamlearn._storage.checkpoint_file import CheckpointFile

REPORT_SECONDS = 3


class Trainer:
    def __init__(
        self,
        state: Checkpoint,
        options: RunOptions,
        console: Console,
        bad_rows: BadRowLog,
        stack: ExitStack,
        is_live: bool = False,
        autosave: bool = True,
    ) -> None:
        """Without `autosave`, the caller decides when `saver` saves."""
        self.saver: CheckpointSaver | None = None
        self._validation = validation = state.validation
        reports, saving, learner = options.reports, options.saving, validation.learner
        plot, predictions = open_plot(reports.plot), None
        if options.output.predictions:
            predictions = PredictionWriter(
                options.output.predictions,
                validation,
                options.output_format,
                options.input.kafka_config,
                state.outputs.get("predictions"),
                options.passes.several,
                outage_policy=OutagePolicy(console.warn, autosave) if is_live else None,
            )
            stack.callback(predictions.close)

        self._callbacks: list[Callback] = [
            *([Tracer(UpdateTrace(learner, console, reports.json))] if reports.trace else []),
            RowWriter(validation, bad_rows, predictions),
            OutlierWarner(validation, console),
            ClockWarner(validation, console),
        ]
        if validation.options.join_labels:  # A server, which saves for itself, must go on.
            self._callbacks.append(LabelBiasWarner(validation, console, stops=autosave))
        if saving.checkpoint:  # It comes before the reporter, so what is reported has been saved.
            outputs = {"predictions": predictions, "rejects": bad_rows}
            file = CheckpointFile(saving.checkpoint, saving.snapshots)
            self.saver = CheckpointSaver(state, file, saving.checkpoint_every, outputs)
            self._callbacks += [self.saver] if autosave else []
        seconds = REPORT_SECONDS if is_live and not reports.trace else None
        schedule = Schedule(validation, reports.every, seconds, doubling=not reports.trace)
        writer = JsonReports(console) if reports.json else TextReports(console)
        self._callbacks.append(Reporter(validation, writer, schedule, options.passes.several))
        if plot:
            self._callbacks.append(Plotter(validation, plot))
        if learner.solver_spec.steps_each_pass and not options.passes.epochs:
            console.warn(
                f"the {learner.solver_name} solver steps at the end of each pass; give --epochs"
            )

    def max_events(self) -> int:
        """Return the most events that the next step may have."""
        return min(self._validation.max_events, *(each.max_events() for each in self._callbacks))

    def step(self, block: Block) -> StepResult:
        for callback in self._callbacks:
            callback.before_step(block)
        result = self._validation.step(block)
        error: Exception | None = result.error
        for callback in self._callbacks:
            try:
                callback.after_step(result)
            except BrokenPipeError as broken:  # The others must still see what has been learned.
                error = error or broken
        if error:
            raise error
        return result

    def tick(self) -> None:
        for callback in self._callbacks:
            callback.tick()

    def next_epoch(self) -> None:
        for callback in self._callbacks:
            callback.between_epochs()
        self._validation.next_epoch()

    def begin_holdout(self) -> None:
        for callback in self._callbacks:
            callback.between_epochs()
        self._validation.begin_holdout()

    def abort(self) -> None:
        for callback in self._callbacks:
            callback.abort()

    def finish(self) -> None:
        for callback in self._callbacks:
            callback.finish()
