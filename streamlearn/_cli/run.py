"""`streamlearn run`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from streamlearn import _storage
from streamlearn._cli import options as shared
from streamlearn._cli.options import COUNT, FILE, Given, option
from streamlearn._cli.pipeline import UNLIMITED, Pipeline, check_usage, open_plot
from streamlearn._cli.resuming import check_agreement, updated
from streamlearn._cli.schedule import Schedule
from streamlearn._errors import DataError, SettingsError
from streamlearn._evaluation import checkpoint
from streamlearn._evaluation.checkpoint import RunRecord
from streamlearn._evaluation.validation import Report, Validation
from streamlearn._models.perceptron import Perceptron
from streamlearn._models.saved import MODELS
from streamlearn._output.predictions import Predictions
from streamlearn._output.reports import JsonReports, TextReports
from streamlearn._output.screen import Screen
from streamlearn._output.trace import Trace
from streamlearn._sources.block import Block
from streamlearn._sources.cells.interpret import Target
from streamlearn._sources.reader import Reader
from streamlearn._sources.transports.places import Place

REPORT_SECONDS = 3
CHECKPOINT_SECONDS = 10


@click.command(short_help="Learn from a stream, with progressive validation.")
@shared.sources
@option("--model", type=click.Choice(list(MODELS)), help="[default: linear]")
@option(
    "--solver",
    metavar="NAME",
    help="auto (the default) or sgd; for linear also minibatch, batch or exact; "
    "for the perceptron also averaged.",
)
@option("--learning-rate", type=float, metavar="RATE", help="Without --solver, selects sgd.")
@option("--batch-size", type=COUNT, metavar="N", help="The events in a step of minibatch.")
@option("--l2", type=float, metavar="PENALTY", help="Shrink linear regression's weights.")
@option("--margin", type=float, metavar="M", help="Also update when right by at most M.")
@shared.positive
@shared.reading
@shared.validating
@option("--every", type=COUNT, metavar="N", help="Report each N events.  [default: 1, 2, 4, ...]")
@option("--trace", is_flag=True, help="Show each event's error and change in weights.")
@option("--predictions", metavar="PATH", help="Write each prediction as CSV; - is stdout.")
@option("--checkpoint", type=FILE, metavar="PATH", help="Resume from this file, and save to it.")
@option(
    "--checkpoint-every",
    type=COUNT,
    metavar="N",
    help=f"Save each N events.  [default: each {CHECKPOINT_SECONDS} seconds]",
)
def run(**parameters: Any) -> None:
    """Learn from files or stdin. Each event is predicted, scored, and then learned.

    \b
    Examples:
      streamlearn run streams/sensors.csv --target power
      streamlearn generate phishing | streamlearn run --model perceptron
    """
    options = shared.given(parameters)
    with ExitStack() as stack:
        if "checkpoint" in options:
            stack.enter_context(checkpoint.exclusive(options["checkpoint"]))
        Run(options, stack).learn()


def _start(options: Given) -> tuple[Validation, RunRecord, bool]:
    """Return the validation and the record, and whether they come from a checkpoint."""
    path: Path | None = options.get("checkpoint")
    if path is None or not path.exists():
        record = updated(RunRecord(), options)
        keyed = record.options.by is not None
        return Validation(shared.build_model(options), record.protocol, keyed), record, False
    content = _storage.read(path)
    with _storage.interpreting(path):
        saved = RunRecord.of(content)
        check_agreement(options, content, saved, path)
        record = updated(saved, options)
        return checkpoint.resume(content, record.protocol), record, True


class Run:
    def __init__(self, options: Given, stack: ExitStack) -> None:
        self.options = options
        self.validation, self.record, self.resumed = validation, record, resumed = _start(options)
        self._check_usage()
        self.plot = open_plot(options)
        self.screen = screen = stack.enter_context(Screen(options.get("predictions") == "-"))
        as_json = options.get("as_json", False)
        self.reports = JsonReports(screen) if as_json else TextReports(screen)
        self.trace = Trace(screen, as_json) if options.get("trace") else None

        target = Target.LABEL if validation.classes else Target.NUMBER
        known = record.columns if resumed and validation.events else None
        reader = Reader(
            record.options, record.options, target, screen.warn, options.get("strict", False), known
        )
        self.pipeline = Pipeline(options, reader, screen, stack, record.outputs.get("rejects"))
        self.predictions = self._open_predictions(stack) if "predictions" in options else None

        seconds = REPORT_SECONDS if self.pipeline.is_live and not self.trace else None
        self.reporting = Schedule(options.get("every"), not self.trace, seconds, validation.events)
        every = options.get("checkpoint_every")
        self.saving = Schedule(
            every, False, None if every else CHECKPOINT_SECONDS, validation.events
        )
        for schedule in (self.reporting, self.saving):
            schedule.restart(validation.events, self._news())

    def _check_usage(self) -> None:
        options, protocol = self.options, self.record.protocol
        check_usage(options, self.record.options, protocol)
        if "checkpoint_every" in options and "checkpoint" not in options:
            raise SettingsError("--checkpoint-every needs --checkpoint")
        if options.get("trace") and (protocol.delay or protocol.join_labels):
            raise SettingsError("--trace shows each event's own update, so not with late labels")

    def _open_predictions(self, stack: ExitStack) -> Predictions:
        mark = self.record.outputs.get("predictions")
        many_passes = self.options.get("epochs", 1) > 1
        predictions = Predictions(
            self.options["predictions"], mark, self.validation, self.record.options, many_passes
        )
        stack.callback(predictions.close)
        return predictions

    def learn(self) -> None:
        validation, pipeline, epochs = self.validation, self.pipeline, self.options.get("epochs")
        if validation.fleet.template._solver_name == "batch" and not epochs:
            self.screen.warn("the batch solver steps at the end of each pass; give --epochs")
        places = pipeline.find_places(self.record.places)
        if self.resumed:
            self._say_how_resumed(places)
        try:
            self._pass(places)
            while epochs and not pipeline.interrupted:
                validation.end_epoch()
                if validation.epoch >= epochs or validation.converged:
                    break
                self._report(final=False)
                validation.next_epoch()
                self.record.places.clear()
                self.saving.restart(0, None)
                self._pass(None)
        except (DataError, BrokenPipeError):
            # What was learned up to here is sound. After a divergence it would not be.
            if validation.events and not validation.fleet.overran:
                self._save()
            raise
        self._save()
        self._report(final=True)
        if self.plot:
            model = validation.fleet.template
            name = f"{model._KIND}:{model._solver_name}"
            self.plot.draw({name: validation}, pipeline.reader.columns.target)

    def _say_how_resumed(self, places: list[Place | None]) -> None:
        starts = [
            f"going on with {source} from line {place.line:,}"
            if place
            else f"learning from the start of {'stdin' if source == '-' else source}"
            for source, place in zip(self.pipeline.sources, places, strict=True)
        ]
        events = self.validation.events
        self.screen.note(
            f"resuming {self.options['checkpoint']} after {events:,} events, {'; '.join(starts)}"
        )

    def _pass(self, places: list[Place | None] | None) -> None:
        validation = self.validation
        for piece in self.pipeline.pieces(self._room, places):
            if piece is not None:
                self._step(piece)
            if self._reports_on_the_way() and self.reporting.is_due(
                validation.events, self._news()
            ):
                self._report(final=False)
            if self.saving.is_due(validation.events, self._news()):
                self._save()
        self.pipeline.check_events(validation.report(final=False))

    def _reports_on_the_way(self) -> bool:
        return self.validation.epoch == 1

    def _room(self) -> int:
        if self.trace:
            return 1
        events = self.validation.events
        return min(
            self.reporting.room(events) if self._reports_on_the_way() else UNLIMITED,
            self.saving.room(events),
            self.plot.room() if self.plot else UNLIMITED,
        )

    def _news(self) -> tuple[int, ...]:
        validation = self.validation
        return validation.epoch, validation.events, validation.metrics.count, validation.skipped

    def _step(self, piece: Block) -> None:
        validation = self.validation
        outcome = self.trace.step(validation, piece) if self.trace else validation.step(piece)
        if (done := outcome.block) is not None:
            if done.place.path:
                self.record.places[done.place.path] = done.place
            if validation.epoch == 1:
                self.pipeline.faults.record(done)
            if self.predictions:
                self.predictions.write(outcome)
            if self.plot:
                self.plot.record([validation], done)
        for event in outcome.alarms:
            self.reports.alarm(event)
        if outcome.error:
            raise outcome.error

    def _report(self, final: bool) -> None:
        validation = self.validation
        report: Report = validation.report(final) | {"target": self.pipeline.reader.columns.target}
        if (
            final
            and self.options.get("epochs", 1) > 1
            and isinstance(validation.fleet.template, Perceptron)
        ):
            report["converged"] = validation.converged
        self.reports.write(report)
        self.reporting.restart(validation.events, self._news())

    def _save(self) -> None:
        if "checkpoint" in self.options:
            record, columns = self.record, self.pipeline.reader.columns
            record.options = replace(record.options, target=columns.target)
            record.columns = columns.known
            for name, output in (
                ("predictions", self.predictions),
                ("rejects", self.pipeline.faults.rejects),
            ):
                if output:
                    record.outputs[name] = output.mark()
            content = checkpoint.content_of(self.validation, record)
            _storage.write(self.options["checkpoint"], content)
        self.saving.restart(self.validation.events, self._news())
