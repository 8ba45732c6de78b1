"""`streamlearn predict`."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import click

from streamlearn import _storage
from streamlearn._cli import options as shared
from streamlearn._cli.options import FILE, Given, option
from streamlearn._cli.pipeline import UNLIMITED, Pipeline, check_usage
from streamlearn._errors import SettingsError
from streamlearn._evaluation.checkpoint import RunRecord
from streamlearn._evaluation.validation import Protocol, Validation
from streamlearn._models.saved import restore_model
from streamlearn._output.figures import counted
from streamlearn._output.predictions import Predictions
from streamlearn._output.reports import summary
from streamlearn._output.screen import Screen
from streamlearn._sources.cells.columns import Role, listing
from streamlearn._sources.cells.interpret import Target
from streamlearn._sources.options import MEANING, ReadOptions
from streamlearn._sources.reader import Reader
from streamlearn._storage import State


@click.command(short_help="Score events with a saved model, without learning.")
@click.argument("model_file", type=FILE, metavar="MODEL")
@shared.sources
@option("--long-run", is_flag=True, help="Ignore auto's recent level, for unrelated rows.")
@option("--predictions", metavar="PATH", help="Write them here.  [default: stdout]")
@shared.reading
@shared.as_json
def predict(**parameters: Any) -> None:
    """Write a saved model's prediction for each event, as CSV. Nothing is learned.

    The columns are read as in the run that saved the model. If the target is among them, the
    predictions are scored too.

    \b
    Example:
      streamlearn predict model.json streams/sensors.csv --long-run
    """
    options: Given = {"predictions": "-"} | shared.given(parameters)
    content = _storage.read(options["model_file"])
    with _storage.interpreting(options["model_file"]):
        record = RunRecord.of(content)
        validation = _frozen(content, options)
    fleet = validation.fleet
    # What the columns mean carries over from the run; how its files were written does not.
    kept = {name: getattr(record.options, name) for name in (*MEANING, "no_header")}
    reading = replace(ReadOptions(**kept), **shared.fields_of(ReadOptions, options))
    check_usage(options, reading, validation.protocol)
    if bool(reading.by) != fleet.keyed:
        raise SettingsError(
            f"--by does not fit {options['model_file']}, which holds a single model"
        )

    with ExitStack() as stack:
        screen = stack.enter_context(Screen(options["predictions"] == "-"))
        needed = {role for role in Role if role.value in options} | {Role.KEY}
        target = Target.LABEL if validation.classes else Target.NUMBER
        known = record.columns or _columns(validation)
        reader = Reader(
            reading, reading, target, screen.warn, options.get("strict", False), known, needed
        )
        pipeline = Pipeline(options, reader, screen, stack)
        predictions = Predictions(options["predictions"], None, validation, reading, False)
        stack.callback(predictions.close)
        trained_keys = len(fleet.index)
        for piece in pipeline.pieces(lambda: UNLIMITED):
            if piece is not None:
                outcome = validation.step(piece)
                pipeline.faults.record(piece)
                predictions.write(outcome)
                if outcome.error:
                    raise outcome.error
        report = validation.report(final=True)
        pipeline.check_events(report)
        if strangers := list(fleet.index)[trained_keys:]:
            screen.warn(
                f"{counted(len(strangers), 'key')} had no model, so z is 0: {listing(strangers, 5)}"
            )
        if options.get("as_json"):
            screen.json(report)
        elif report["labelled"] or report["skipped"] or report["bad_cells"]:
            for line in summary(report):
                screen.line(line)


def _frozen(content: State, options: Given) -> Validation:
    model = restore_model(content["model"])
    validation = Validation(model, Protocol(), keyed="keyed" in content, learning=False)
    validation.restore(content, counts=False)
    if options.get("long_run"):
        if model._solver_name != "auto":
            raise SettingsError(f"--long-run is for the auto solver, not {model._solver_name}")
        for solver in validation.fleet.solvers:
            solver.long_run = True
    return validation


def _columns(validation: Validation) -> list[str]:
    """Return the columns behind a model's features, for one that has never read a table."""
    names = (str(name).partition("=")[0] for name in validation.fleet.template._solver.slots)
    return list(dict.fromkeys(name for name in names if "." not in name))
