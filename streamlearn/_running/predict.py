"""Scoring events with a saved model, which learns nothing."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from streamlearn._errors import SettingsError
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._evaluation.validation import StepResult, Validation
from streamlearn._learner.learner import Learner
from streamlearn._output.console import Console
from streamlearn._output.formatting import counted
from streamlearn._output.predictions import PredictionWriter
from streamlearn._output.reports import summary
from streamlearn._running.callbacks import Callback, SpikeWarner, Writer
from streamlearn._running.options import InputOptions, ReportOptions
from streamlearn._running.pipeline import Pipeline
from streamlearn._running.usage import check_usage
from streamlearn._settings import Given, Settings, setting
from streamlearn._sources.block import Block
from streamlearn._sources.cells.columns import Role, listing
from streamlearn._sources.read_options import ReadOptions
from streamlearn._sources.reader import Reader
from streamlearn._storage import files

SHOWN_KEYS = 5
MANY_EVENTS = 100  # After so many, the level of the last ones learned is likely to be stale.


@dataclass(frozen=True)
class Scoring(Settings):
    PURPOSE = "Predictions"

    long_run: bool = setting(False, "Ignore auto's recent level, for unrelated rows.")
    explain: bool = setting(False, "Add what moves each row furthest from a typical one.")
    predictions: str | None = setting(None, "Write them here.  [default: stdout]", "PATH")


def predict(model_file: Path, given: Given) -> None:
    with files.opened(model_file) as content:
        learner = Learner.restored(content)
        # What the columns mean carries over from the run; how its files were written does not.
        no_header = "run" in content and ReadOptions.restored(content["run"]["spelling"]).no_header
    # Hashed names no longer show which strings, such as `01234`, Python gave as categories.
    may_lack_codes = learner.config.hash and not learner.schema.parse_strings
    learner.switch_to_files(given)
    learner.resume_with(given, model_file)
    if Scoring.of(given).long_run:
        learner.use_long_run()
    if Scoring.of(given).explain and learner.config.horizon:
        raise SettingsError("--explain is not for forecasts; `inspect` shows their terms' weights")
    intake, read_options = (
        InputOptions.of(given),
        replace(ReadOptions(no_header=no_header), **ReadOptions.among(given)),
    )
    validation = Validation(
        learner, ValidationOptions(), learning=False, strict=intake.strict, follow=intake.follow
    )
    check_usage({**given, "model_file": model_file}, learner.schema, validation.protocol)

    with ExitStack() as stack:
        output = Scoring.of(given).predictions or "-"
        console = stack.enter_context(Console(output == "-"))
        if Scoring.of(given).explain and not any(
            m.solver.feature_stats() for m in learner.keys.models
        ):
            console.note(
                f"the {learner.solver_name} solver keeps no means, so a typical row is all 0"
            )
        needed = {role for role in Role if role.value in given} | {Role.KEY}
        known = learner.feature_columns()
        schema, target = learner.schema, learner.task.target
        reader = Reader(read_options, schema, target, console.warn, intake.strict, known, needed)
        pipeline = Pipeline(intake, None, reader, console, stack)
        predictions = PredictionWriter(output, None, validation, given)
        stack.callback(predictions.close)
        writer, strangers = Writer(validation, pipeline.faults, predictions), _Strangers(learner)
        observers = SpikeWarner(validation, console), _LongRunHint(validation, console)
        for piece in pipeline.pieces(lambda: validation.room):
            if piece is not None:
                if may_lack_codes and len(piece) and not validation.events:
                    _warn_of_codes(learner, piece, console)
                result = validation.step(piece)
                writer.after(result)
                strangers.count(result)
                for observer in observers:
                    observer.after(result)
                if result.error:
                    raise result.error
        report = validation.report(final=True)
        pipeline.check_events(report)
        strangers.warn(console)
        if ReportOptions.of(given).json:
            console.json(report)
        elif report["labelled"] or report["skipped"] or report["bad_cells"]:
            for line in summary(report):
                console.line(line)


class _LongRunHint(Callback):
    def __init__(self, validation: Validation, console: Console) -> None:
        self._validation, self._screen = validation, console
        heads = [model.solver for model in validation.learner.keys.models]
        self._is_due = 2 * sum(head.uses_recent_correction() for head in heads) > len(heads)

    def after(self, result: StepResult) -> None:
        if self._is_due and self._validation.events >= MANY_EVENTS:
            self._is_due = False
            self._screen.note(
                "this model leans on the level of the last events that it learned; "
                "for rows far from those, --long-run is likely to do better"
            )


class _Strangers:
    """The events whose keys have no model, in flat memory."""

    def __init__(self, learner: Learner) -> None:
        self._known, self._events = len(learner.keys.index), 0
        self._examples: dict[str, None] = {}

    def count(self, result: StepResult) -> None:
        rows = result.arrivals.rows[result.arrivals.keys == self._known]
        self._events += len(rows)
        if result.block and result.block.keys and len(self._examples) < SHOWN_KEYS:
            self._examples |= dict.fromkeys(map(result.block.keys.at, rows.tolist()))

    def warn(self, console: Console) -> None:
        if self._events:
            console.warn(
                f"{counted(self._events, 'event')} had a key with no model, so z is 0; "
                f"such as {listing([*self._examples][:SHOWN_KEYS])}"
            )


def _warn_of_codes(learner: Learner, block: Block, console: Console) -> None:
    numbers = {name for name, value in block.event(0).items() if isinstance(value, float)}
    if not learner.schema.sparse and (unknown := sorted(numbers - set(learner.model.names))):
        console.warn(
            f"the model has no weight for the numbers in {listing(unknown)}; "
            "if it learned them as strings, give --categorical"
        )
